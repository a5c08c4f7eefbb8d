package cache

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

// S3Options overrides the AWS_* environment for one store. The URL's endpoint,
// region and profile parameters override these in turn.
type S3Options struct {
	Endpoint        string // a mirror's endpoint_url; https if it has no scheme
	Region          string
	Profile         string // a mirror's profile
	AccessKeyID     string // a mirror's access_pair
	SecretAccessKey string
	SessionToken    string // a mirror's access_token
}

func (o *S3Options) profileName() string {
	return cmp.Or(o.Profile, os.Getenv("AWS_PROFILE"), os.Getenv("AWS_DEFAULT_PROFILE"), "default")
}

func (o *S3Options) region(profile awsProfile) string {
	return cmp.Or(o.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), profile.settings["region"])
}

// bucketLookups are the ways to put a bucket's name in a request.
var bucketLookups = map[string]minio.BucketLookupType{"path": minio.BucketLookupPath, "virtual": minio.BucketLookupDNS}

func openS3(u *url.URL, options Options) (Store, error) {
	s, err := newS3Store(u, options.Landmark)
	if err != nil {
		return nil, err
	}
	query := u.Query()
	opts := options.S3
	if err := opts.applyQuery(query); err != nil {
		return nil, err
	}
	profile, err := loadProfile(opts.profileName())
	if err != nil {
		return nil, err
	}
	s.credentials, err = findCredentials(opts, profile)
	if err != nil {
		return nil, err
	}
	endpoint, err := findEndpoint(opts, profile)
	if err != nil {
		return nil, err
	}
	if query.Has("endpoint") || query.Has("profile") {
		// Buckets of one name on two servers must not pass for one store.
		s.endpoint = "?endpoint=" + endpoint.Scheme + "://" + endpoint.Host
	}
	var provider credentials.Provider = &credentials.Static{}
	if s.credentials != nil {
		provider = s.credentials
	}
	network := options.network()
	network.Authorities = cmp.Or(os.Getenv("AWS_CA_BUNDLE"), profile.settings["ca_bundle"])
	s.host = endpoint.Host
	s.clientOptions = minio.Options{
		Creds:        credentials.New(provider),
		Secure:       endpoint.Scheme == "https",
		Transport:    s3Transport{network.Transport()},
		BucketLookup: bucketLookups[cmp.Or(query.Get("addressing"), profile.settings["s3.addressing_style"])],
		MaxRetries:   1, // That is one try, as s.server sets the policy.
	}
	s.server = newServer(s, endpoint.Host)
	return retrying{s, s.server}, s.useRegion(opts.region(profile))
}

// newS3Store returns a store that knows its bucket and prefix, but no server yet.
func newS3Store(u *url.URL, landmarkKey string) (*s3Store, error) {
	if u.User != nil {
		return nil, errors.New("credentials do not go in the URL; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	if err := s3utils.CheckValidBucketName(u.Host); err != nil {
		return nil, fmt.Errorf("%w; write s3://BUCKET/PREFIX, and name the server in AWS_ENDPOINT_URL", err)
	}
	s := &s3Store{bucket: u.Host, landmark: landmark{key: landmarkKey}, transfers: make(chan struct{}, maxTransfers)}
	if prefix := strings.Trim(u.Path, "/"); prefix != "" {
		s.prefix = prefix + "/"
	}
	if !validPrefix(s.prefix) {
		return nil, ErrInvalidKey
	}
	return s, nil
}

func (o *S3Options) applyQuery(query url.Values) error {
	for name := range query {
		value := query.Get(name)
		switch {
		case name == "endpoint":
			o.Endpoint = value
		case name == "region":
			o.Region = value
		case name == "profile":
			o.Profile = value
		case name == "addressing" && bucketLookups[value] != minio.BucketLookupAuto:
		default:
			const known = "endpoint, region, profile and addressing=path|virtual"
			return fmt.Errorf("bad URL parameter %q; there are %s", name, known)
		}
	}
	return nil
}

func findEndpoint(opts S3Options, profile awsProfile) (*url.URL, error) {
	text := cmp.Or(opts.Endpoint, os.Getenv("S3_ENDPOINT_URL"))
	if text == "" {
		configured, err := profile.endpoint("s3")
		if err != nil {
			return nil, err
		}
		text = configured
	}
	if text == "" && profile.isOn("use_fips_endpoint") {
		return nil, errors.New("use_fips_endpoint is not supported; name the endpoint, as s3-fips.REGION.amazonaws.com")
	}
	u, err := url.Parse(withScheme(cmp.Or(text, "s3.amazonaws.com")))
	if err != nil || !isBareServer(u) {
		return nil, errors.New("the S3 endpoint must be http(s)://HOST[:PORT], with no user and no path")
	}
	return u, nil
}

func withScheme(endpoint string) string {
	if strings.Contains(endpoint, "://") {
		return endpoint
	}
	return "https://" + endpoint
}

func isBareServer(u *url.URL) bool {
	isWeb := u.Scheme == "http" || u.Scheme == "https"
	return isWeb && u.Host != "" && u.User == nil && strings.Trim(u.Path, "/") == ""
}
