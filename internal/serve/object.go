package serve

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"rcache/cache"
	"rcache/verify"
)

// A rangeOpener reads a part of an object, as [cache.Store.Get] does.
type rangeOpener func(offset, length int64) (io.ReadCloser, error)

func serveContent(w http.ResponseWriter, r *http.Request, modified time.Time, content io.ReadSeeker) {
	w.Header().Set("Content-Type", "application/octet-stream") // so that no stored file becomes a page
	http.ServeContent(w, r, "", modified, content)
}

func serveBytes(w http.ResponseWriter, r *http.Request, data []byte) {
	w.Header().Set("ETag", `"`+verify.Sum(data).Hex()+`"`)
	serveContent(w, r, time.Time{}, bytes.NewReader(data))
}

// serveStored answers with an object, or the ranges of it that were asked for.
func serveStored(w http.ResponseWriter, r *http.Request, store cache.Store, key string) error {
	ctx := r.Context()
	if dir, ok := store.(*cache.Dir); ok {
		f, info, err := openInside(ctx, dir, key)
		if err != nil {
			return err
		}
		defer f.Close()
		serveContent(w, r, info.ModTime, f)
		return nil
	}
	info, err := store.Stat(ctx, key)
	if err != nil {
		return err
	}
	read := func(offset, length int64) (io.ReadCloser, error) { return store.Get(ctx, key, offset, length) }
	return serveRanges(w, r, info, read)
}

// openInside follows no link out of the folder: whoever may push could otherwise
// publish any file that the server can read.
func openInside(ctx context.Context, dir *cache.Dir, key string) (*os.File, cache.Info, error) {
	info, err := dir.Stat(ctx, key) // finds only plain files
	if err != nil {
		return nil, info, err
	}
	f, err := os.OpenInRoot(dir.Location(""), key)
	return f, info, err
}

// readSmall returns the whole of an object that may be replaced at any time.
func readSmall(ctx context.Context, store cache.Store, key string) ([]byte, error) {
	const largest = 16 << 20
	dir, ok := store.(*cache.Dir)
	if !ok {
		return cache.ReadAll(ctx, store, key, largest)
	}
	f, _, err := openInside(ctx, dir, key)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(http.MaxBytesReader(nil, f, largest))
}

func serveRanges(w http.ResponseWriter, r *http.Request, info cache.Info, open rangeOpener) error {
	if info.Size < 0 {
		return streamWhole(w, r, open)
	}
	content := &seeker{open: open, size: info.Size}
	defer content.close()
	_, _ = fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-%d", new(int64), &content.last) // only a hint
	serveContent(w, r, info.ModTime, content)
	return nil
}

// streamWhole passes on an object of unknown size, of which no range can be promised.
func streamWhole(w http.ResponseWriter, r *http.Request, open rangeOpener) error {
	w.Header().Set("Content-Type", "application/octet-stream")
	if r.Method == http.MethodHead {
		return nil
	}
	body, err := open(0, cache.ToEnd)
	if err != nil {
		return err
	}
	defer body.Close()
	if _, err := io.Copy(w, body); err != nil {
		panic(http.ErrAbortHandler) // or the client would take a part for the whole
	}
	return nil
}

// A seeker opens an object only where it is read.
type seeker struct {
	open         rangeOpener
	size, offset int64
	last         int64 // if not 0, where the reading is likely to end
	body         io.ReadCloser
	bodyEnd      int64
}

func (s *seeker) Seek(offset int64, whence int) (int64, error) {
	s.close()
	switch whence {
	case io.SeekCurrent:
		offset += s.offset
	case io.SeekEnd:
		offset += s.size
	}
	s.offset = offset
	return offset, nil
}

func (s *seeker) Read(p []byte) (n int, err error) {
	if s.offset >= s.size {
		return 0, io.EOF
	}
	if s.body == nil {
		s.bodyEnd = s.size
		if s.offset < s.last && s.last < s.size {
			s.bodyEnd = s.last + 1
		}
		if s.body, err = s.open(s.offset, s.bodyEnd-s.offset); err != nil {
			return 0, err
		}
	}
	n, err = s.body.Read(p)
	s.offset += int64(n)
	if s.offset == s.bodyEnd {
		s.close()
		return n, nil
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func (s *seeker) close() {
	if s.body != nil {
		s.body.Close()
		s.body = nil
	}
}
