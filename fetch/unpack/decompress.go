package unpack

import (
	"bufio"
	"compress/bzip2"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"
)

const (
	bufferSize = 256 << 10
	// maxDictionary is four times what xz -9 uses, and enough for the largest source releases.
	maxDictionary = 256 << 20
)

// Decompress returns the content of r, which is in gzip, bzip2, xz, lzip, zstd or
// compress, or else taken as it is. The bytes decide, as suffixes are often wrong.
func Decompress(r io.Reader) (io.ReadCloser, error) {
	const inputBuffer = 32 << 10 // small, as many small sources are opened in a row
	in := bufio.NewReaderSize(r, inputBuffer)
	start, _ := in.Peek(10)
	switch magic := string(start); {
	case strings.HasPrefix(magic, "\x1f\x8b"):
		return gzip.NewReader(in)
	case strings.HasPrefix(magic, "BZh") && strings.HasSuffix(magic, "1AY&SY"):
		return io.NopCloser(bzip2.NewReader(in)), nil
	case strings.HasPrefix(magic, "\xfd7zXZ\x00"):
		plain, err := xz.NewReader(in, maxDictionary)
		return io.NopCloser(plain), err
	case strings.HasPrefix(magic, "\x28\xb5\x2f\xfd"):
		plain, err := zstd.NewReader(in, zstd.WithDecoderMaxWindow(maxDictionary))
		if err != nil {
			return nil, err
		}
		return plain.IOReadCloser(), nil
	case strings.HasPrefix(magic, lzipMagic):
		return io.NopCloser(&lzipReader{in: in}), nil
	case strings.HasPrefix(magic, "\x1f\x9d"):
		plain, err := newLZWReader(in)
		return io.NopCloser(plain), err
	}
	return io.NopCloser(in), nil
}

// readAhead reads r in a goroutine, so that decoding and writing files overlap.
// Once Close has returned, r is no longer in use.
func readAhead(r io.Reader) io.ReadCloser {
	out, in := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		chunks := bufio.NewWriterSize(in, bufferSize)
		_, err := io.Copy(struct{ io.Writer }{chunks}, struct{ io.Reader }{r})
		// What came before an error may be the whole archive, followed by padding.
		_ = chunks.Flush()
		in.CloseWithError(err)
	}()
	return aheadReader{bufio.NewReaderSize(out, bufferSize), out, done}
}

type aheadReader struct {
	io.Reader
	pipe io.Closer
	done chan struct{}
}

func (a aheadReader) Close() error {
	err := a.pipe.Close()
	<-a.done
	return err
}
