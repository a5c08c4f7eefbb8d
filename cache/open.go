package cache

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"rcache/internal/httpx"
)

// Options holds what a URL does not say. The zero value is ready to use.
type Options struct {
	S3  S3Options
	OCI OCIOptions

	// Landmark is the key of an object that the store has unless it is empty. To
	// those who may not list, S3 denies a read of an absent object; if the
	// landmark can be read just then, that denial is reported as [ErrNotFound].
	Landmark string

	// Certificates is a PEM file, or a folder of them, trusted beside the system's authorities.
	Certificates string
	// InsecureTLS accepts any certificate.
	InsecureTLS bool
	// IdleTimeout ends a transfer that makes no progress. The default is a minute,
	// and 15 seconds to connect. A large upload always gets at least a minute.
	IdleTimeout time.Duration
}

func (o *Options) network() httpx.Options {
	return httpx.Options{Certificates: o.Certificates, InsecureTLS: o.InsecureTLS, IdleTimeout: o.IdleTimeout}
}

// Open returns the store at location: a path, or a file:, s3:, oci:, oci+http:,
// http: or https: URL. It makes no connection and creates nothing. A path that
// leads to a file is a [Bundle]. A remote store tries again, for a few seconds,
// what fails with [ErrUnreachable], and a read that breaks goes on from where it was.
//
// Every error is [ErrMisconfigured]. That for another kind of URL is [errors.ErrUnsupported] too.
func Open(location string, opts Options) (Store, error) {
	store, err := openLocation(location, opts)
	if err != nil {
		return nil, httpx.Misconfigured(err)
	}
	return store, nil
}

func openLocation(location string, opts Options) (Store, error) {
	scheme, rest, hasColon := strings.Cut(location, ":")
	scheme = strings.ToLower(scheme)
	switch {
	case location == "":
		return nil, errors.New("the store's location is empty")
	case !hasColon || strings.Contains(scheme, "/"):
		return openPath(location)
	case scheme == "file":
		return openFileURL(rest)
	case scheme == "s3" || scheme == "oci" || scheme == "oci+http" || scheme == "http" || scheme == "https":
		return openRemote(scheme, location, opts)
	case strings.HasPrefix(rest, "//"):
		return nil, unknownSchemeError(scheme)
	}
	return openPath(location)
}

type unknownSchemeError string

func (e unknownSchemeError) Error() string {
	const known = "a path or a file:, s3:, oci:, oci+http:, http: or https: URL"
	return string(e) + ": is not a known kind of store; use " + known
}

func (unknownSchemeError) Unwrap() error { return errors.ErrUnsupported }

// openFileURL also takes file://relative/path, as Spack's configuration does.
func openFileURL(rest string) (Store, error) {
	name := strings.TrimPrefix(rest, "//")
	if strings.HasPrefix(rest, "//localhost/") {
		name = strings.TrimPrefix(name, "localhost")
	}
	name, err := url.PathUnescape(name)
	if err != nil {
		return nil, fmt.Errorf("file:%s: %w", rest, err)
	}
	if name == "" {
		return nil, fmt.Errorf("file:%s names no folder", rest)
	}
	return openPath(name)
}

func openRemote(scheme, location string, opts Options) (Store, error) {
	u, err := url.Parse(location)
	if err != nil || u.Host == "" {
		// Neither the URL nor the parser's error is shown: both may hold a password.
		const advice = "write %[1]s://NAME/PATH, with special characters percent-encoded"
		return nil, fmt.Errorf("a store's %s: URL is malformed; "+advice, scheme)
	}
	var store Store
	switch scheme {
	case "s3":
		store, err = openS3(u, opts)
	case "oci", "oci+http":
		store, err = openOCI(u, opts)
	default:
		store = openHTTP(u, opts)
	}
	if err != nil {
		return nil, fmt.Errorf("%s://%s%s: %w", scheme, u.Host, u.Path, err)
	}
	return store, nil
}
