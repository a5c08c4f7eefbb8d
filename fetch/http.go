package fetch

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"rcache/cache"
)

const maxRedirects = 20

// credentials say what the first server asked may be told. The URL's own
// password and .netrc add to them.
type credentials struct {
	cookie string
	// trusted marks a server that the user chose, and not a recipe.
	trusted bool
}

func (f *Fetcher) newClient() (*http.Client, error) {
	config := &tls.Config{InsecureSkipVerify: f.opts.InsecureTLS} //nolint:gosec // Only if the user asks.
	if f.opts.Certificates != "" {
		pool, err := loadAuthorities(f.opts.Certificates)
		if err != nil {
			return nil, fmt.Errorf("reading certificates: %w", err)
		}
		config.RootCAs = pool
	}
	return &http.Client{
		Transport: &http.Transport{
			Proxy:           http.ProxyFromEnvironment,
			DialContext:     f.dial,
			TLSClientConfig: config,
			// Servers label a tar.gz as gzip-encoded; decoding it would change its digest.
			DisableCompression:  true,
			MaxConnsPerHost:     f.opts.ConnectionsPerHost,
			MaxIdleConnsPerHost: f.opts.ConnectionsPerHost,
		},
		// Each hop gets its own credentials, so follow takes the redirects.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}

// loadAuthorities adds a PEM file, or a folder of them, to the system's authorities.
func loadAuthorities(name string) (*x509.CertPool, error) {
	pool, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	files := []string{name}
	if entries, err := os.ReadDir(name); err == nil {
		files = nil
		for _, entry := range entries {
			if !entry.IsDir() {
				files = append(files, filepath.Join(name, entry.Name()))
			}
		}
	}
	found := false
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		found = pool.AppendCertsFromPEM(text) || found
	}
	if !found {
		return nil, fmt.Errorf("%s holds no PEM certificate", name)
	}
	return pool, nil
}

func (f *Fetcher) openHTTP(ctx context.Context, u *url.URL, creds credentials, offset int64) (*reply, error) {
	response, last, err := f.follow(ctx, u, creds, offset)
	r := &reply{}
	if last != u {
		// The query of a redirect is often a signature, under any name.
		r.redirect = Redact(withoutQuery(last.String()))
	}
	if err != nil {
		return nil, r.explain(err)
	}
	r.ReadCloser = response.Body
	switch status := response.StatusCode; {
	case status == http.StatusOK:
		r.total = max(response.ContentLength, 0)
		return r, nil
	case offset > 0 && (status == http.StatusPartialContent || status == http.StatusRequestedRangeNotSatisfiable):
		var end int64
		_, err := fmt.Sscanf(response.Header.Get("Content-Range"), "bytes %d-%d/%d", &r.offset, &end, &r.total)
		if err == nil && r.offset == offset {
			return r, nil
		}
		discard(response)
		return f.openHTTP(ctx, u, creds, 0)
	default:
		discard(response)
		return nil, r.explain(statusError(status))
	}
}

// follow requests first and follows its redirects. It also returns the last URL that it asked.
func (f *Fetcher) follow(ctx context.Context, first *url.URL, creds credentials, offset int64) (*http.Response, *url.URL, error) {
	client, err := f.client()
	if err != nil {
		return nil, first, err
	}
	u := first
	for range maxRedirects {
		request, err := f.newRequest(ctx, first, u, creds, offset)
		if err != nil {
			return nil, u, err
		}
		response, err := client.Do(request)
		if err != nil {
			return nil, u, transportError(err)
		}
		next, err := response.Location()
		if response.StatusCode/100 != 3 || err != nil {
			return response, u, nil //nolint:nilerr // Without a Location, the status is the answer.
		}
		discard(response)
		u = next
	}
	return nil, u, errors.New("too many redirects")
}

func (f *Fetcher) newRequest(ctx context.Context, first, u *url.URL, creds credentials, offset int64) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, transportError(err)
	}
	request.Header.Set("User-Agent", "rcache")
	request.Header.Set("Accept", "*/*")
	request.Header.Set("Accept-Encoding", "identity")
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	if creds.cookie != "" && sameOrigin(first, u) {
		request.Header.Set("Cookie", creds.cookie)
	}
	user, err := f.userFor(first, u, creds)
	if user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	return request, err
}

// userFor returns the login for u, which a request for first has led to, or nil.
func (f *Fetcher) userFor(first, u *url.URL, creds credentials) (*url.Userinfo, error) {
	same := sameOrigin(first, u)
	if same && first.User != nil {
		return first.User, nil
	}
	// An entry of .netrc names only a host. It goes in the clear only where the
	// user sent us, and a redirect takes it only to another host's usual port.
	allowed := u.Scheme == "https" && u.Port() == "" && u.Hostname() != first.Hostname()
	if same {
		allowed = u.Scheme == "https" || creds.trusted || isLoopback(u.Hostname())
	}
	if !allowed {
		return nil, nil
	}
	logins, err := f.netrc()
	return logins[strings.ToLower(u.Hostname())], err
}

// sameOrigin reports whether u has the scheme, host and port of first, or is its upgrade to HTTPS.
func sameOrigin(first, u *url.URL) bool {
	return strings.EqualFold(first.Host, u.Host) && (first.Scheme == u.Scheme || u.Scheme == "https" && u.Port() == "")
}

func isLoopback(host string) bool {
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

// discard closes a response, reading a short body so that its connection can serve again.
func discard(response *http.Response) {
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10)
	response.Body.Close()
}

func transportError(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err // The wrapper repeats the URL with its query.
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return err
	}
	for _, kind := range []error{os.ErrDeadlineExceeded, io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET} {
		if errors.Is(err, kind) {
			return passing{fmt.Errorf("no answer: %w", err)}
		}
	}
	return err
}

func statusError(status int) error {
	switch status {
	case http.StatusNotFound, http.StatusGone:
		return fmt.Errorf("%w (HTTP %d)", cache.ErrNotFound, status)
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusProxyAuthRequired:
		return fmt.Errorf("%w (HTTP %d)", cache.ErrDenied, status)
	}
	err := fmt.Errorf("HTTP %d %s", status, http.StatusText(status))
	if status >= 500 || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests {
		return passing{err}
	}
	return err
}
