package cache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"rcache/internal/httpx"
)

// transportError describes a request or a transfer that got no whole answer.
func transportError(ctx context.Context, op, location string, err error) error {
	if ctx.Err() != nil {
		return &Error{op, location, nil, ctx.Err()}
	}
	if source, ok := errors.AsType[sourceError](err); ok {
		return &Error{op, location, nil, source.error}
	}
	cause := httpx.NoAnswer(err)
	if errors.Is(cause, ErrMisconfigured) {
		return &Error{op, location, ErrMisconfigured, cause}
	}
	return &Error{op, location, ErrUnreachable, cause}
}

// rangeHeader returns the Range header for a part of an object, or "" for all.
// HTTP has no empty range, so that asks for one byte.
func rangeHeader(offset, length int64) string {
	switch {
	case length >= 0:
		return fmt.Sprintf("bytes=%d-%d", offset, offset+max(length, 1)-1)
	case offset > 0:
		return fmt.Sprintf("bytes=%d-", offset)
	}
	return ""
}

// A body is the answer to a GET.
type body struct {
	io.ReadCloser
	ctx      context.Context
	location string
	version  string // changes when the object is replaced
}

// newBody returns the wanted range of a response, also from a server that
// ignored the Range header.
func newBody(
	ctx context.Context, location string, r io.ReadCloser, header http.Header, offset, length int64,
) (io.ReadCloser, error) {
	b := &body{r, ctx, location, header.Get("ETag") + header.Get("Last-Modified")}
	served := header.Get("Content-Range")
	switch {
	case served == "":
		if _, err := io.CopyN(io.Discard, b, offset); err != nil && !errors.Is(err, io.EOF) {
			r.Close()
			return nil, err
		}
	case !strings.HasPrefix(served, fmt.Sprintf("bytes %d-", offset)):
		r.Close()
		wrongRange := fmt.Errorf("asked for the bytes from %d, but the server sent %q", offset, served)
		return nil, &Error{"read", location, nil, wrongRange}
	}
	b.ReadCloser = limit(r, length)
	return b, nil
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		// Flattened, since callers take io.ErrUnexpectedEOF for a short object.
		err = transportError(b.ctx, "read", b.location, errors.New("the transfer broke off: "+err.Error()))
	}
	return n, err
}
