// Package redact hides the passwords and tokens of the URLs in free text, such as
// an error that quotes another program, or the log of a build.
package redact

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math"
	"os"
	"regexp"
	"strings"
	"sync"

	"rcache/fetch"
)

// urlPattern ends a URL where prose or a shell would.
var urlPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("://[^\\s\"<>`]*[^\\s\"<>`'.,:;)\\]]")
})

// Text returns the text with each URL as [fetch.Redact] shows it.
func Text(text string) string {
	if !strings.Contains(text, "://") || !strings.ContainsAny(text, "@=") {
		return text
	}
	const anyScheme = "url"
	return urlPattern().ReplaceAllStringFunc(text, func(rest string) string {
		return strings.TrimPrefix(fetch.Redact(anyScheme+rest), anyScheme)
	})
}

// File hides them in a file that nobody writes to any more. It writes only if it finds one,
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
	in := bufio.NewReaderSize(fromStart(from), longestLine)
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
