// Package meter counts the bytes that pass through a reader or a writer.
package meter

import "io"

// Writer tells count, which may be nil, how many bytes each write to w took.
func Writer(w io.Writer, count func(bytes int64)) io.Writer {
	if count == nil {
		return w
	}
	return io.MultiWriter(w, counter(count))
}

// Reader tells count, which may be nil, how many bytes each read of r gave.
func Reader(r io.Reader, count func(bytes int64)) io.Reader {
	if count == nil {
		return r
	}
	return io.TeeReader(r, counter(count))
}

type counter func(int64)

func (c counter) Write(p []byte) (int, error) {
	c(int64(len(p)))
	return len(p), nil
}
