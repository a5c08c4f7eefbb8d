package cache

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	json "github.com/go-json-experiment/json/v1"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// A credentialSource gets credentials as they are now.
type credentialSource func(*credentials.CredContext) (credentials.Value, error)

// findCredentials picks one source, or nil for anonymous access. A source that
// is set up but fails is an error, never a reason to try the next.
func findCredentials(opts S3Options, profile awsProfile) (*s3Credentials, error) {
	if opts.AccessKeyID != "" || opts.SecretAccessKey != "" {
		source, err := accessKey(opts.AccessKeyID, opts.SecretAccessKey, opts.SessionToken)
		return &s3Credentials{source: source, fixed: true}, err
	}
	if opts.Profile == "" && os.Getenv("AWS_ACCESS_KEY_ID")+os.Getenv("AWS_SECRET_ACCESS_KEY") != "" {
		source, err := environmentKey(opts.SessionToken)
		return &s3Credentials{source: source, fixed: true}, err
	}
	sts := tokenService{profile: profile, region: opts.region(profile)}
	if tokenFile := os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE"); opts.Profile == "" && tokenFile != "" {
		role := awsSection{
			"role_arn":          os.Getenv("AWS_ROLE_ARN"),
			"role_session_name": os.Getenv("AWS_ROLE_SESSION_NAME"),
		}
		return &s3Credentials{source: sts.webIdentity(role, tokenFile)}, nil
	}
	source, err := profile.credentials(sts, nil)
	if err != nil {
		return nil, fmt.Errorf("AWS profile %q: %w", profile.name, err)
	}
	if source != nil {
		return &s3Credentials{source: rereadProfile(profile.name, sts), files: awsFiles()}, nil
	}
	if optedIn, _ := strconv.ParseBool(os.Getenv("RCACHE_S3_INSTANCE_CREDENTIALS")); optedIn {
		return &s3Credentials{source: instanceRole()}, nil
	}
	return nil, nil
}

func accessKey(id, secret, token string) (credentialSource, error) {
	if id == "" || secret == "" {
		return nil, errors.New("only half of an access key is set; set both AWS_ACCESS_KEY_ID and " +
			"AWS_SECRET_ACCESS_KEY, or both halves of access_pair or of the profile's key")
	}
	value := credentials.Value{
		AccessKeyID:     id,
		SecretAccessKey: secret,
		SessionToken:    token,
		SignerType:      credentials.SignatureV4,
	}
	return func(*credentials.CredContext) (credentials.Value, error) { return value, nil }, nil
}

func environmentKey(token string) (credentialSource, error) {
	token = cmp.Or(token, os.Getenv("AWS_SESSION_TOKEN"))
	return accessKey(os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY"), token)
}

func instanceRole() credentialSource { return new(credentials.IAM).RetrieveWithCredContext }

// rereadProfile reads the files anew each time, as other programs renew the keys in them.
func rereadProfile(name string, sts tokenService) credentialSource {
	return func(cc *credentials.CredContext) (credentials.Value, error) {
		profile, err := loadProfile(name)
		if err != nil {
			return credentials.Value{}, err
		}
		source, err := profile.credentials(sts, nil)
		if err != nil {
			return credentials.Value{}, err
		}
		if source == nil {
			return credentials.Value{}, fmt.Errorf("the AWS profile %q has none any more", name)
		}
		return source(cc)
	}
}

// credentials returns nil if the profile has none. chain names the profiles
// that take their role by way of this one.
func (p awsProfile) credentials(sts tokenService, chain []string) (credentialSource, error) {
	s := p.settings
	hasKey := s["aws_access_key_id"] != "" || s["aws_secret_access_key"] != ""
	// A source profile gives its key and not its role, so a profile can be its own source.
	takesRole := !hasKey || len(chain) == 0
	switch {
	case takesRole && s["web_identity_token_file"] != "":
		return sts.webIdentity(s, s["web_identity_token_file"]), nil
	case takesRole && s["role_arn"] != "":
		caller, err := p.roleCaller(sts, chain)
		return sts.assumeRole(s, caller), err
	case hasKey:
		return accessKey(s["aws_access_key_id"], s["aws_secret_access_key"], s["aws_session_token"])
	case s["sso_role_name"] != "":
		return (&credentials.FileAWSCredentials{Profile: p.name}).RetrieveWithCredContext, nil
	case s["credential_process"] != "":
		return credentialProcess(s["credential_process"]), nil
	case s["sso_session"]+s["sso_start_url"]+s["sso_account_id"] != "":
		return nil, errors.New("its SSO settings lack sso_role_name")
	case s["source_profile"]+s["credential_source"] != "":
		return nil, errors.New("it names a source of credentials, but no role_arn")
	case s["login_session"] != "":
		return nil, unsupportedLogin("login_session")
	}
	return nil, nil
}

// roleCaller returns the credentials with which the profile asks for its role.
func (p awsProfile) roleCaller(sts tokenService, chain []string) (credentialSource, error) {
	sourceName := p.settings["source_profile"]
	provider := p.settings["credential_source"]
	switch {
	case p.settings["mfa_serial"] != "":
		return nil, unsupportedLogin("mfa_serial")
	case (sourceName == "") == (provider == ""):
		return nil, errors.New("role_arn needs one of source_profile, credential_source and web_identity_token_file")
	case provider == "Environment":
		return environmentKey("")
	case provider == "Ec2InstanceMetadata" || provider == "EcsContainer":
		return instanceRole(), nil
	case provider != "":
		return nil, fmt.Errorf("credential_source %q is not Environment, Ec2InstanceMetadata or EcsContainer", provider)
	case slices.Contains(chain, p.name):
		return nil, fmt.Errorf("source_profile leads in a circle: %s, %s", strings.Join(chain, ", "), p.name)
	}
	source, err := p.config.profile(sourceName)
	if err != nil {
		return nil, err
	}
	caller, err := source.credentials(sts, append(chain, p.name))
	if err == nil && caller == nil {
		return nil, fmt.Errorf("the source_profile %q has no credentials", sourceName)
	}
	return caller, err
}

func unsupportedLogin(setting string) error {
	const advice = "use another profile, with `credential_process = aws configure export-credentials --profile NAME`"
	return fmt.Errorf("%s is not supported; %s", setting, advice)
}

var errProcessOutput = errors.New("credential_process must print JSON with AccessKeyId and SecretAccessKey")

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
		value := credentials.Value{SignerType: credentials.SignatureV4} // Its fields are named as AWS names them.
		err = json.Unmarshal(out, &value)
		if err != nil || value.AccessKeyID == "" || value.SecretAccessKey == "" {
			return credentials.Value{}, errProcessOutput
		}
		return value, nil
	}
}
