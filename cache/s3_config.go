package cache

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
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

func openS3(u *url.URL, opts S3Options) (*s3Store, error) {
	if u.User != nil {
		return nil, errors.New("credentials do not go in the URL; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	if err := s3utils.CheckValidBucketName(u.Host); err != nil {
		return nil, fmt.Errorf("%w; write s3://BUCKET/PREFIX, and name the server in AWS_ENDPOINT_URL", err)
	}
	s := &s3Store{bucket: u.Host, transfers: make(chan struct{}, maxTransfers)}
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
	profile, err := loadProfile(cmp.Or(opts.Profile, os.Getenv("AWS_PROFILE"), "default"))
	if err != nil {
		return nil, err
	}
	provider, err := findCredentials(opts, profile)
	if err != nil {
		return nil, err
	}
	endpoint, err := findEndpoint(opts, profile)
	if err != nil {
		return nil, err
	}
	if query := u.Query(); query.Has("endpoint") || query.Has("profile") {
		// Buckets of one name on two servers must not pass for one store.
		s.server = "?endpoint=" + endpoint.Scheme + "://" + endpoint.Host
	}
	transport, err := s3Transport(profile)
	if err != nil {
		return nil, err
	}
	if s.anonymous = provider == nil; s.anonymous {
		provider = &credentials.Static{}
	}
	s.core, err = minio.NewCore(endpoint.Host, &minio.Options{
		Creds:        credentials.New(labelledProvider{provider}),
		Secure:       endpoint.Scheme == "https",
		Transport:    transport,
		Region:       cmp.Or(opts.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), profile["region"]),
		BucketLookup: lookup,
		MaxRetries:   1, // that is, one try: WithRetries sets the policy
	})
	return s, err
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

func s3Transport(profile awsProfile) (*http.Transport, error) {
	transport := newTransport()
	bundle := cmp.Or(os.Getenv("AWS_CA_BUNDLE"), profile["ca_bundle"])
	if bundle == "" {
		return transport, nil
	}
	text, err := os.ReadFile(bundle)
	if err != nil {
		return nil, fmt.Errorf("AWS_CA_BUNDLE: %w", err)
	}
	transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
	if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("AWS_CA_BUNDLE: %s holds no PEM certificate", bundle)
	}
	return transport, nil
}

// An awsProfile holds a profile's settings. It is nil if there is no such profile.
type awsProfile map[string]string

// loadProfile reads what the client's own provider does not pass on: the region,
// the endpoint, and whether there are credentials at all.
func loadProfile(name string) (awsProfile, error) {
	var profile awsProfile
	home, _ := os.UserHomeDir()
	for _, file := range []struct{ variable, base string }{{"AWS_CONFIG_FILE", "config"}, {"AWS_SHARED_CREDENTIALS_FILE", "credentials"}} {
		path := os.Getenv(file.variable)
		if path == "" && home != "" {
			path = filepath.Join(home, ".aws", file.base)
		}
		text, err := os.ReadFile(path)
		if isMissing(err) || errors.Is(err, fs.ErrPermission) {
			continue
		}
		if err != nil {
			return nil, err
		}
		parsed, err := ini.Load(text)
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

// findCredentials picks one source, or nil for anonymous access. A source that
// is set up but fails is an error, never a reason to try the next.
func findCredentials(opts S3Options, profile awsProfile) (credentials.Provider, error) {
	if opts.AccessKeyID != "" || opts.SecretAccessKey != "" {
		return staticCredentials(opts.AccessKeyID, opts.SecretAccessKey, opts.SessionToken)
	}
	if opts.Profile == "" {
		if id, secret := os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY"); id != "" || secret != "" {
			return staticCredentials(id, secret, cmp.Or(opts.SessionToken, os.Getenv("AWS_SESSION_TOKEN")))
		}
		if os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE") != "" {
			// With that variable set, this provider asks STS and nothing else.
			return &credentials.IAM{Endpoint: cmp.Or(os.Getenv("AWS_ENDPOINT_URL_STS"), os.Getenv("AWS_ENDPOINT_URL"))}, nil
		}
	}
	if profile["role_arn"] != "" {
		return nil, errors.New("AWS profiles with role_arn are not supported; use `aws configure export-credentials` or credential_process")
	}
	if cmp.Or(profile["aws_access_key_id"], profile["aws_secret_access_key"], profile["credential_process"], profile["sso_role_name"]) != "" {
		return &credentials.FileAWSCredentials{Profile: opts.Profile}, nil
	}
	if optedIn, _ := strconv.ParseBool(os.Getenv("RCACHE_S3_INSTANCE_CREDENTIALS")); optedIn {
		return &credentials.IAM{}, nil
	}
	return nil, nil
}

func staticCredentials(id, secret, token string) (credentials.Provider, error) {
	if id == "" || secret == "" {
		return nil, errors.New("only half of an access key is set; set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or both halves of access_pair")
	}
	return &credentials.Static{Value: credentials.Value{AccessKeyID: id, SecretAccessKey: secret, SessionToken: token, SignerType: credentials.SignatureV4}}, nil
}

type credentialsError struct{ error }

// labelledProvider lets a failure to get credentials be told from one to reach S3.
type labelledProvider struct{ credentials.Provider }

func (p labelledProvider) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	value, err := p.Provider.RetrieveWithCredContext(cc)
	if err != nil {
		err = credentialsError{fmt.Errorf("get AWS credentials: %w", err)}
	}
	return value, err
}
