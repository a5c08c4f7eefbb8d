package cache

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
	"gopkg.in/ini.v1"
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
	return cmp.Or(o.Profile, os.Getenv("AWS_PROFILE"), "default")
}

func openS3(u *url.URL, options Options) (Store, error) {
	opts := options.S3
	if u.User != nil {
		return nil, errors.New("credentials do not go in the URL; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	if err := s3utils.CheckValidBucketName(u.Host); err != nil {
		return nil, fmt.Errorf("%w; write s3://BUCKET/PREFIX, and name the server in AWS_ENDPOINT_URL", err)
	}
	s := &s3Store{bucket: u.Host, landmark: landmark{key: options.Landmark}, transfers: make(chan struct{}, maxTransfers)}
	if prefix := strings.Trim(u.Path, "/"); prefix != "" {
		s.prefix = prefix + "/"
	}
	if !validPrefix(s.prefix) {
		return nil, ErrInvalidKey
	}
	lookup, err := opts.applyQuery(u.Query())
	if err != nil {
		return nil, err
	}
	profile, err := loadProfile(opts.profileName())
	if err != nil {
		return nil, err
	}
	if s.credentials, err = findCredentials(opts, profile); err != nil {
		return nil, err
	}
	endpoint, err := findEndpoint(opts, profile)
	if err != nil {
		return nil, err
	}
	if query := u.Query(); query.Has("endpoint") || query.Has("profile") {
		// Buckets of one name on two servers must not pass for one store.
		s.endpoint = "?endpoint=" + endpoint.Scheme + "://" + endpoint.Host
	}
	network := options.network()
	network.Authorities = cmp.Or(os.Getenv("AWS_CA_BUNDLE"), profile["ca_bundle"])
	var provider credentials.Provider = &credentials.Static{}
	if s.credentials != nil {
		provider = s.credentials
	}
	s.region = cmp.Or(opts.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), profile["region"])
	s.core, err = minio.NewCore(endpoint.Host, &minio.Options{
		Creds:        credentials.New(provider),
		Secure:       endpoint.Scheme == "https",
		Transport:    s3Transport{network.Transport()},
		Region:       s.region,
		BucketLookup: lookup,
		MaxRetries:   1, // that is, one try: the server sets the policy
	})
	s.server = newServer(s, endpoint.Host)
	return retrying{s, s.server}, err
}

func (o *S3Options) applyQuery(query url.Values) (lookup minio.BucketLookupType, err error) {
	for name := range query {
		switch value := query.Get(name); {
		case name == "endpoint":
			o.Endpoint = value
		case name == "region":
			o.Region = value
		case name == "profile":
			o.Profile = value
		case name == "addressing" && value == "path":
			lookup = minio.BucketLookupPath
		case name == "addressing" && value == "virtual":
			lookup = minio.BucketLookupDNS
		default:
			return 0, fmt.Errorf("bad URL parameter %q; there are endpoint, region, profile and addressing=path|virtual", name)
		}
	}
	return lookup, nil
}

func findEndpoint(opts S3Options, profile awsProfile) (*url.URL, error) {
	text := cmp.Or(opts.Endpoint, os.Getenv("S3_ENDPOINT_URL"), os.Getenv("AWS_ENDPOINT_URL_S3"),
		os.Getenv("AWS_ENDPOINT_URL"), profile["endpoint_url"], "s3.amazonaws.com")
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.User != nil || strings.Trim(u.Path, "/") != "" {
		return nil, errors.New("the S3 endpoint must be http(s)://HOST[:PORT], with no user and no path")
	}
	return u, nil
}

// An awsProfile holds a profile's settings. It is nil if there is no such profile.
type awsProfile map[string]string

// awsFiles returns the files that hold profiles; the later one wins.
func awsFiles() []string {
	files := []string{os.Getenv("AWS_CONFIG_FILE"), os.Getenv("AWS_SHARED_CREDENTIALS_FILE")}
	if home, err := os.UserHomeDir(); err == nil {
		for i, name := range []string{"config", "credentials"} {
			files[i] = cmp.Or(files[i], filepath.Join(home, ".aws", name))
		}
	}
	return files
}

func loadProfile(name string) (awsProfile, error) {
	var profile awsProfile
	for _, path := range awsFiles() {
		text, err := os.ReadFile(path)
		if isMissing(err) || errors.Is(err, fs.ErrPermission) {
			continue
		}
		if err != nil {
			return nil, err
		}
		parsed, err := ini.LoadSources(ini.LoadOptions{SpaceBeforeInlineComment: true}, text)
		if err != nil { // it quotes the line, which may be a secret
			return nil, fmt.Errorf("%s is not a valid AWS settings file", path)
		}
		for _, section := range parsed.Sections() {
			if strings.TrimPrefix(section.Name(), "profile ") != name {
				continue
			}
			if profile == nil {
				profile = awsProfile{}
			}
			maps.Copy(profile, section.KeysHash())
		}
	}
	if profile == nil && name != "default" {
		return nil, fmt.Errorf("there is no AWS profile %q in ~/.aws/config or ~/.aws/credentials", name)
	}
	return profile, nil
}
