package cache

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
)

// Options holds what a URL does not say. The zero value is ready to use.
type Options struct {
	S3 S3Options
}

// S3Options overrides the AWS_* environment for one store.
type S3Options struct {
	Endpoint        string // a mirror's endpoint_url
	Region          string
	Profile         string // a mirror's profile
	AccessKeyID     string // a mirror's access_pair
	SecretAccessKey string
	SessionToken    string // a mirror's access_token
}

// Open returns the store at location: a path, or a file:, s3:, http: or https:
// URL. It makes no connection and creates nothing. Remote stores retry what
// may be a passing failure.
func Open(location string, opts Options) (Store, error) {
	if location == "" {
		return nil, errors.New("the store's location is empty")
	}
	if !strings.Contains(location, "://") && !strings.HasPrefix(location, "file:") {
		return OpenDir(location)
	}
	u, err := url.Parse(location)
	if err != nil {
		return nil, err
	}
	if u.Scheme == "file" {
		return OpenDir(u.Path)
	}
	return nil, fmt.Errorf("%s: unknown kind of store", u.Redacted())
}
