package cache

import (
	"context"
	"errors"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strings"

	"rcache/internal/httpx"
)

// httpStore reads objects from a plain web server, in one try.
type httpStore struct {
	base     *url.URL // its user and query go with every request
	client   *http.Client
	landmark landmark
}

// webStore adds retries to the reads of an httpStore. What it refuses, it
// refuses whether or not the server is up.
type webStore struct {
	*httpStore
	reads retrying
}

func openHTTP(base *url.URL, opts Options) Store {
	s := &httpStore{base: base, client: opts.network().Client(), landmark: landmark{key: opts.Landmark}}
	return webStore{s, retrying{s, newServer(s, base.Host)}}
}

func (s webStore) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	return s.reads.Get(ctx, key, offset, length)
}

func (s webStore) Stat(ctx context.Context, key string) (Info, error) { return s.reads.Stat(ctx, key) }

func (s *httpStore) Location(key string) string {
	location := s.base.Scheme + "://" + s.base.Host + strings.TrimSuffix(s.base.EscapedPath(), "/")
	if key == "" {
		return location
	}
	// Many servers, S3 among them, read a bare plus sign as a space.
	return location + strings.ReplaceAll((&url.URL{Path: "/" + key}).EscapedPath(), "+", "%2B")
}

// request returns a response whose status is 200, 206 or 416.
func (s *httpStore) request(ctx context.Context, op, method, key string, offset, length int64) (*http.Response, error) {
	if err := checkKey(s, op, key); err != nil {
		return nil, err
	}
	location := s.Location(key)
	req, err := http.NewRequestWithContext(ctx, method, location, http.NoBody)
	if err != nil {
		return nil, &Error{op, location, nil, err}
	}
	req.URL.RawQuery = s.base.RawQuery
	if user := s.base.User; user != nil {
		password, _ := user.Password()
		req.SetBasicAuth(user.Username(), password)
	}
	setRange(req.Header, offset, length)
	req.Header.Set("User-Agent", httpx.UserAgent)
	resp, err := s.client.Do(req)
	if err != nil {
		return nil, transportError(ctx, op, location, err)
	}
	err = refusal(op, location, resp)
	if s.hidesMiss(ctx, key, resp) {
		err = &Error{op, location, ErrNotFound, nil}
	}
	return resp, err
}

// hidesMiss finds the 403 with which a public bucket, read as a web server, answers for an absent object.
func (s *httpStore) hidesMiss(ctx context.Context, key string, resp *http.Response) bool {
	fromS3 := resp.Header.Get("X-Amz-Request-Id") != "" || resp.Header.Get("Server") == "AmazonS3"
	return resp.StatusCode == http.StatusForbidden && fromS3 && s.landmark.proves(key, func(landmark string) bool {
		_, err := s.Stat(ctx, landmark)
		return err == nil
	})
}

func setRange(header http.Header, offset, length int64) {
	if byteRange := rangeHeader(offset, length); byteRange != "" {
		header.Set("Range", byteRange)
	}
}

// refusal returns nil for a status of 200, 206 or 416, and otherwise closes the response.
func refusal(op, location string, resp *http.Response) error {
	switch resp.StatusCode {
	case http.StatusOK, http.StatusPartialContent, http.StatusRequestedRangeNotSatisfiable:
		return nil
	}
	httpx.Discard(resp)
	return &Error{op, location, httpx.StatusKind(resp.StatusCode), errors.New("HTTP " + resp.Status)}
}

func (s *httpStore) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	resp, err := s.request(ctx, "read", http.MethodGet, key, offset, length)
	if err != nil {
		return nil, err
	}
	return responseBody(ctx, s.Location(key), resp, offset, length)
}

func responseBody(
	ctx context.Context, location string, resp *http.Response, offset, length int64,
) (io.ReadCloser, error) {
	if resp.StatusCode == http.StatusRequestedRangeNotSatisfiable {
		resp.Body.Close()
		return http.NoBody, nil
	}
	return newBody(ctx, location, resp.Body, resp.Header, offset, length)
}

func (s *httpStore) Stat(ctx context.Context, key string) (Info, error) {
	resp, err := s.request(ctx, "stat", http.MethodHead, key, 0, ToEnd)
	if err != nil {
		return Info{}, err
	}
	resp.Body.Close()
	modified, _ := http.ParseTime(resp.Header.Get("Last-Modified")) // zero if the server does not say
	return Info{key, resp.ContentLength, modified}, nil
}

func (s *httpStore) Put(_ context.Context, key string, _ io.ReaderAt, _ int64) error {
	advice := errors.New("write to the directory or bucket that the web server serves")
	return &Error{"write", s.Location(key), ErrReadOnly, advice}
}

func (s *httpStore) Delete(_ context.Context, key string) error {
	return &Error{"delete", s.Location(key), ErrReadOnly, nil}
}

func (s *httpStore) List(_ context.Context, prefix string) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		yield(Info{}, &Error{"list", s.Location(prefix), ErrNoListing, nil})
	}
}
