package redact

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math"
	"os"
)

// File applies [Text] to a file that nobody writes to any more. It writes only if it finds a secret,
// and then in place, so the file keeps its mode.
func File(file *os.File) error {
	found, err := copyLines(io.Discard, file)
	if err != nil || !found {
		return err
	}
	clean, err := os.CreateTemp("", "rcache-log-")
	if err != nil {
		return err
	}
	defer os.Remove(clean.Name())
	defer clean.Close()
	if _, err := copyLines(clean, file); err != nil {
		return err
	}
	size, err := io.Copy(io.NewOffsetWriter(file, 0), fromStart(clean))
	if err != nil {
		return err
	}
	return file.Truncate(size)
}

func fromStart(file *os.File) io.Reader { return io.NewSectionReader(file, 0, math.MaxInt64) }

// copyLines writes what [Text] makes of a file, and reports whether that differs.
func copyLines(to io.Writer, from *os.File) (changed bool, err error) {
	const longestLine = 1 << 20 // a longer one is taken in parts
	info, err := from.Stat()
	if err != nil {
		return false, err
	}
	in := bufio.NewReaderSize(fromStart(from), int(min(info.Size()+1, longestLine)))
	out := bufio.NewWriter(to)
	for {
		line, err := in.ReadSlice('\n')
		if bytes.Contains(line, []byte("://")) {
			clean := Text(string(line))
			changed = changed || clean != string(line)
			line = []byte(clean)
		}
		_, _ = out.Write(line) // Flush reports a failure
		if errors.Is(err, io.EOF) {
			return changed, out.Flush()
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return changed, err
		}
	}
}
