package cache

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// A credentialSource gets credentials as they are now.
type credentialSource func(*credentials.CredContext) (credentials.Value, error)

// findCredentials picks one source, or nil for anonymous access. A source that
// is set up but fails is an error, never a reason to try the next.
func findCredentials(opts S3Options, profile awsProfile) (*s3Credentials, error) {
	if opts.AccessKeyID != "" || opts.SecretAccessKey != "" {
		return fixedCredentials(opts.AccessKeyID, opts.SecretAccessKey, opts.SessionToken)
	}
	if opts.Profile == "" {
		if id, secret := os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY"); id != "" || secret != "" {
			return fixedCredentials(id, secret, cmp.Or(opts.SessionToken, os.Getenv("AWS_SESSION_TOKEN")))
		}
		if os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE") != "" {
			return &s3Credentials{source: webIdentity(nil)}, nil
		}
	}
	name := opts.profileName()
	if source, err := profile.credentials(name); source != nil || err != nil {
		return &s3Credentials{source: profileSource(name), files: awsFiles()}, err
	}
	if optedIn, _ := strconv.ParseBool(os.Getenv("RCACHE_S3_INSTANCE_CREDENTIALS")); optedIn {
		return &s3Credentials{source: new(credentials.IAM).RetrieveWithCredContext}, nil
	}
	return nil, nil
}

func accessKey(id, secret, token string) (credentialSource, error) {
	if id == "" || secret == "" {
		return nil, errors.New("only half of an access key is set; set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or both halves of access_pair or of the profile's key")
	}
	return func(*credentials.CredContext) (credentials.Value, error) {
		return credentials.Value{AccessKeyID: id, SecretAccessKey: secret, SessionToken: token, SignerType: credentials.SignatureV4}, nil
	}, nil
}

func fixedCredentials(id, secret, token string) (*s3Credentials, error) {
	source, err := accessKey(id, secret, token)
	return &s3Credentials{source: source, fixed: true}, err
}

// profileSource reads the files anew each time.
func profileSource(name string) credentialSource {
	return func(cc *credentials.CredContext) (credentials.Value, error) {
		profile, err := loadProfile(name)
		if err != nil {
			return credentials.Value{}, err
		}
		source, err := profile.credentials(name)
		if source == nil {
			return credentials.Value{}, cmp.Or(err, fmt.Errorf("the AWS profile %q has none any more", name))
		}
		return source(cc)
	}
}

// credentials returns nil if the profile has none.
func (p awsProfile) credentials(name string) (credentialSource, error) {
	switch {
	case p["web_identity_token_file"] != "":
		return webIdentity(p), nil
	case p["role_arn"] != "":
		return nil, errors.New("AWS profiles with role_arn are not supported, unless with web_identity_token_file; use `aws configure export-credentials` as a credential_process")
	case p["aws_access_key_id"] != "" || p["aws_secret_access_key"] != "":
		return accessKey(p["aws_access_key_id"], p["aws_secret_access_key"], p["aws_session_token"])
	case p["sso_role_name"] != "":
		return (&credentials.FileAWSCredentials{Profile: name}).RetrieveWithCredContext, nil
	case p["credential_process"] != "":
		return credentialProcess(p["credential_process"]), nil
	}
	return nil, nil
}

// webIdentity needs a token file, in the environment or in the profile. Given
// one, the library's provider asks STS and never a metadata address.
func webIdentity(p awsProfile) credentialSource {
	provider := &credentials.IAM{Endpoint: cmp.Or(os.Getenv("AWS_ENDPOINT_URL_STS"), os.Getenv("AWS_ENDPOINT_URL")), Region: p["region"]}
	identity := &provider.EKSIdentity
	identity.TokenFile, identity.RoleARN, identity.RoleSessionName = p["web_identity_token_file"], p["role_arn"], p["role_session_name"]
	return provider.RetrieveWithCredContext
}

// credentialProcess is not the library's, which takes no quotes and no command without arguments.
func credentialProcess(command string) credentialSource {
	return func(*credentials.CredContext) (credentials.Value, error) {
		out, err := exec.Command("/bin/sh", "-c", command).Output()
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			err = fmt.Errorf("%w: %.500s", err, strings.TrimSpace(string(exit.Stderr)))
		}
		if err != nil {
			return credentials.Value{}, fmt.Errorf("credential_process: %w", err)
		}
		value := credentials.Value{SignerType: credentials.SignatureV4} // its fields have the names that AWS gives them
		if json.Unmarshal(out, &value) != nil || value.AccessKeyID == "" || value.SecretAccessKey == "" {
			return credentials.Value{}, errors.New("credential_process must print JSON with AccessKeyId and SecretAccessKey")
		}
		return value, nil
	}
}

// renewalPause keeps many requests that fail together from each asking the source.
const renewalPause = 250 * time.Millisecond

// s3Credentials renews credentials before they expire, when their files change,
// and when the server rejects them.
type s3Credentials struct {
	source credentialSource
	fixed  bool // the source always gives the same
	files  []string

	mu      sync.Mutex
	value   credentials.Value
	stamp   string // of the files when they were read
	asked   time.Time
	renewAt time.Time // zero for never
}

func (c *s3Credentials) fileStamp() (stamp string) {
	for _, path := range c.files {
		if info, err := os.Stat(path); err == nil {
			stamp += fmt.Sprint(info.Size(), info.ModTime().UnixNano(), ";")
		}
	}
	return stamp
}

// IsExpired is part of [credentials.Provider].
func (c *s3Credentials) IsExpired() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.renewAt.IsZero() && time.Now().After(c.renewAt) || c.fileStamp() != c.stamp
}

// Retrieve is part of [credentials.Provider].
func (c *s3Credentials) Retrieve() (credentials.Value, error) { return c.RetrieveWithCredContext(nil) }

// RetrieveWithCredContext is part of [credentials.Provider].
func (c *s3Credentials) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stamp = c.fileStamp()
	value, err := c.source(cc)
	c.asked = time.Now()
	switch {
	case err == nil:
		c.value, c.renewAt = value, time.Time{}
		if !value.Expiration.IsZero() {
			c.renewAt = c.asked.Add(max(time.Until(value.Expiration)/5*4, renewalPause))
		}
		return value, nil
	case c.value.AccessKeyID != "" && (c.value.Expiration.IsZero() || c.asked.Before(c.value.Expiration)):
		// The source is down, or its file half written, but the old ones may still do.
		c.renewAt = c.asked.Add(renewalPause)
		return c.value, nil
	}
	c.renewAt = c.asked
	return value, credentialsError{fmt.Errorf("get AWS credentials: %w", err)}
}

// rejected notes that the server no longer takes the credentials, and reports
// whether their source may have newer ones.
func (c *s3Credentials) rejected() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fixed || c.value.SessionToken == "" {
		return false
	}
	c.renewAt = c.asked.Add(renewalPause)
	return true
}

// A credentialsError lets a failure to get credentials be told from one to reach the store.
type credentialsError struct{ error }

// kind is ErrUnreachable if it was the token service that could not be asked.
func (e credentialsError) kind() error {
	if _, ok := errors.AsType[*url.Error](e.error); ok && !errors.Is(e.error, ErrMisconfigured) {
		return ErrUnreachable
	}
	if answer, ok := errors.AsType[credentials.ErrorResponse](e.error); ok {
		switch answer.STSError.Code {
		case "IDPCommunicationError", "Throttling", "ServiceUnavailable", "InternalFailure", "InternalError":
			return ErrUnreachable
		}
	}
	return ErrMisconfigured
}
