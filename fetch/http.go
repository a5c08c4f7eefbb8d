package fetch

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"rcache/cache"
	"rcache/internal/httpx"
)

// credentials say what the first server asked may be told. The URL's own
// password and .netrc add to them.
type credentials struct {
	cookie, authorization string
	// trusted marks a server that the user chose, and not a recipe.
	trusted bool
}

// newClient leaves redirects to follow, which gives each hop its own credentials.
func newClient(network httpx.Options) *http.Client {
	client := network.Client()
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return client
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
		httpx.Discard(response)
		return f.openHTTP(ctx, u, creds, 0)
	default:
		httpx.Discard(response)
		return nil, r.explain(statusError(status))
	}
}

// follow requests first and follows its redirects. It also returns the last URL that it asked.
func (f *Fetcher) follow(
	ctx context.Context, first *url.URL, creds credentials, offset int64,
) (*http.Response, *url.URL, error) {
	u := first
	for range httpx.MaxRedirects {
		request, err := f.newRequest(ctx, first, u, creds, offset)
		if err != nil {
			return nil, u, err
		}
		response, err := f.client.Do(request)
		if err != nil {
			return nil, u, noAnswer(err)
		}
		next, err := response.Location()
		if response.StatusCode/100 != 3 || err != nil {
			return response, u, nil //nolint:nilerr // Without a Location, the status is the answer.
		}
		httpx.Discard(response)
		u = next
	}
	return nil, u, errors.New("too many redirects")
}

func (f *Fetcher) newRequest(
	ctx context.Context, first, u *url.URL, creds credentials, offset int64,
) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, errMalformedURL
	}
	request.Header.Set("User-Agent", httpx.UserAgent)
	request.Header.Set("Accept", "*/*")
	request.Header.Set("Accept-Encoding", "identity")
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	if creds.cookie != "" && sameOrigin(first, u) {
		request.Header.Set("Cookie", creds.cookie)
	}
	if creds.authorization != "" && sameOrigin(first, u) {
		request.Header.Set("Authorization", creds.authorization)
		return request, nil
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

// noAnswer describes a request that failed. A connection that cannot be made
// is not tried again, since a source has other places to turn to.
func noAnswer(err error) error {
	failure := httpx.NoAnswer(err)
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
		return httpx.Final(failure)
	}
	if httpx.Curable(failure) {
		return fmt.Errorf("no answer: %w", failure)
	}
	return failure
}

func statusError(status int) error {
	kind := httpx.StatusKind(status)
	if errors.Is(kind, cache.ErrNotFound) || errors.Is(kind, cache.ErrDenied) {
		return fmt.Errorf("%w (HTTP %d)", kind, status)
	}
	err := fmt.Errorf("HTTP %d %s", status, http.StatusText(status))
	if errors.Is(kind, cache.ErrUnreachable) {
		return httpx.Passing(err)
	}
	return err
}
