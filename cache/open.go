package cache

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
)

// Options holds what a URL does not say. The zero value is ready to use.
type Options struct {
	S3  S3Options
	OCI OCIOptions

	// Landmark is the key of an object that the store has unless it is empty. To
	// those who may not list, S3 denies a read of an absent object; if the
	// landmark can be read just then, that denial is reported as [ErrNotFound].
	Landmark string
}

// Open returns the store at location: a path, or a file:, s3:, oci:, oci+http:,
// http: or https: URL. It makes no connection and creates nothing. Remote stores
// come wrapped by [WithRetries]. A path that leads to a file is a [Bundle].
func Open(location string, opts Options) (Store, error) {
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
		return nil, fmt.Errorf("%s: is not a known kind of store; use a path or a file:, s3:, oci:, oci+http:, http: or https: URL", scheme)
	}
	return openPath(location)
}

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
		return nil, fmt.Errorf("a store's %s: URL is malformed; write %[1]s://NAME/PATH, with special characters percent-encoded", scheme)
	}
	var store Store
	switch scheme {
	case "s3":
		store, err = openS3(u, opts.S3, opts.Landmark)
	case "oci", "oci+http":
		var registry *Registry
		registry, err = openRegistry(u, opts.OCI)
		store = &ociStore{Registry: registry}
	default:
		store = openHTTP(u, opts.Landmark)
	}
	if err != nil {
		return nil, fmt.Errorf("%s://%s%s: %w", scheme, u.Host, u.Path, err)
	}
	return WithRetries(store), nil
}
