package sourcedelta

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	standardgzip "compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/klauspost/compress/gzip"

	"rcache/buildcache/delta"
)

// A format is a kind of compression whose bytes can often be made again.
type format struct {
	magic string
	// open starts to decompress. It reads the header, and no further.
	open func(*bufio.Reader) (io.Reader, error)
	// plainHeader is the size of the header that the compressors write, where a file may have another.
	plainHeader int
	compressors []compressor // the most common first
}

// A compressor has a name that bundles store, so it must keep its bytes.
type compressor struct {
	name string
	run  func(ctx context.Context, w io.Writer, plain *os.File) error
}

// xz is not among the formats, as it takes longer to compress a source than most builds take.
var formats = []*format{
	{
		magic:       "\x1f\x8b",
		open:        func(r *bufio.Reader) (io.Reader, error) { return gzip.NewReader(r) },
		plainHeader: 10,
		compressors: []compressor{
			program("gzip -n -6"),
			program("gzip -n -9"),
			library("rcache", func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) }), // as a checkout is packed
			library("go", func(w io.Writer) io.WriteCloser { return standardgzip.NewWriter(w) }),
		},
	},
	{
		magic:       "BZh",
		open:        func(r *bufio.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil },
		compressors: []compressor{program("bzip2 -9")},
	},
}

// formatOf returns nil for a file of none of the formats.
func formatOf(file io.ReaderAt) *format {
	start := make([]byte, 4)
	_, _ = file.ReadAt(start, 0) // a shorter file has no format
	for _, f := range formats {
		if bytes.HasPrefix(start, []byte(f.magic)) {
			return f
		}
	}
	return nil
}

func compressorNamed(name string) (*format, compressor, bool) {
	for _, f := range formats {
		for _, c := range f.compressors {
			if c.name == name {
				return f, c, true
			}
		}
	}
	return nil, compressor{}, false
}

func program(command string) compressor {
	words := strings.Fields(command)
	return compressor{command, func(ctx context.Context, w io.Writer, plain *os.File) error {
		cmd := exec.CommandContext(ctx, words[0], words[1:]...)
		cmd.Env = []string{} // these programs take further options from variables
		cmd.Stdin = plain
		cmd.Stdout = w
		return cmd.Run()
	}}
}

func library(name string, start func(io.Writer) io.WriteCloser) compressor {
	return compressor{name, func(_ context.Context, w io.Writer, plain *os.File) error {
		buffered := bufio.NewWriter(w)
		compressed := start(buffered)
		_, err := io.Copy(compressed, plain)
		return errors.Join(err, compressed.Close(), buffered.Flush())
	}}
}

// expand returns the content of a compressed file, and its header. One that is not of the format is [delta.ErrNoGain].
func (f *format) expand(file *io.SectionReader) (plain *Spooled, header []byte, err error) {
	from := io.NewSectionReader(file, 0, file.Size())
	buffered := bufio.NewReader(from)
	content, err := f.open(buffered)
	if err != nil {
		return nil, nil, fmt.Errorf("%w: %w", delta.ErrNoGain, err)
	}
	read, _ := from.Seek(0, io.SeekCurrent) // it cannot fail
	header = make([]byte, read-int64(buffered.Buffered()))
	if _, err := file.ReadAt(header, 0); err != nil {
		return nil, nil, err
	}
	plain, err = Spool(func(w io.Writer) error {
		_, err := io.Copy(w, content)
		if _, isOfDisk := errors.AsType[*os.PathError](err); err != nil && !isOfDisk {
			return fmt.Errorf("%w: %w", delta.ErrNoGain, err)
		}
		return err
	})
	return plain, header, err
}

func (f *format) compress(ctx context.Context, w io.Writer, c compressor, p Packing, plain *Spooled) error {
	if _, err := plain.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if _, err := w.Write(p.Header); err != nil {
		return err
	}
	return c.run(ctx, &skipper{to: w, left: f.plainHeader}, plain.file)
}

// A skipper drops the first bytes of a stream.
type skipper struct {
	to   io.Writer
	left int
}

func (s *skipper) Write(data []byte) (int, error) {
	dropped := min(s.left, len(data))
	s.left -= dropped
	n, err := s.to.Write(data[dropped:])
	return dropped + n, err
}

// A comparer fails as soon as it is written other bytes than it reads, which stops a compressor early.
type comparer struct {
	with     io.Reader
	size     int64
	expected bytes.Buffer
}

var errOtherBytes = errors.New("the bytes differ")

func (c *comparer) Write(data []byte) (int, error) {
	c.expected.Reset()
	_, err := io.CopyN(&c.expected, c.with, int64(len(data)))
	if err != nil || !bytes.Equal(c.expected.Bytes(), data) {
		return 0, errOtherBytes
	}
	c.size += int64(len(data))
	return len(data), nil
}
