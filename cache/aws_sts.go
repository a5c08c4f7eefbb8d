package cache

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/signer"
	"github.com/opencontainers/go-digest"

	"rcache/internal/httpx"
)

const largestSTSAnswer = 1 << 20

// passingSTSCodes are the refusals that STS sends with a status of 400 although a later try may work.
var passingSTSCodes = []string{"IDPCommunicationError", "Throttling", "ThrottlingException", "RequestLimitExceeded"}

// A tokenService gets the credentials of a role from STS. The library's
// providers are not used, since they let the environment override a profile's
// role, and drop the status that tells an outage from a refusal.
type tokenService struct {
	profile awsProfile // gives the endpoint
	region  string
}

// assumeRole returns the credentials of the role that a profile's settings describe.
func (t tokenService) assumeRole(role awsSection, caller credentialSource) credentialSource {
	return func(cc *credentials.CredContext) (credentials.Value, error) {
		key, err := caller(cc)
		if err != nil {
			return credentials.Value{}, err
		}
		return t.ask(cc, roleForm("AssumeRole", role), &key)
	}
}

// webIdentity reads the token anew each time, as whoever issued it renews it.
func (t tokenService) webIdentity(role awsSection, tokenFile string) credentialSource {
	return func(cc *credentials.CredContext) (credentials.Value, error) {
		token, err := os.ReadFile(tokenFile)
		if err != nil {
			return credentials.Value{}, err
		}
		form := roleForm("AssumeRoleWithWebIdentity", role)
		form.Set("WebIdentityToken", strings.TrimSpace(string(token)))
		return t.ask(cc, form, nil)
	}
}

func roleForm(action string, role awsSection) url.Values {
	form := url.Values{"Action": {action}, "Version": {credentials.STSVersion}}
	if role["role_arn"] != "" { // MinIO needs none for a web identity.
		form.Set("RoleArn", role["role_arn"])
		form.Set("RoleSessionName", cmp.Or(role["role_session_name"], fmt.Sprint("rcache-", time.Now().Unix())))
	}
	if role["external_id"] != "" {
		form.Set("ExternalId", role["external_id"])
	}
	if role["duration_seconds"] != "" {
		form.Set("DurationSeconds", role["duration_seconds"])
	}
	return form
}

func (t tokenService) endpoint() (string, error) {
	configured, err := t.profile.endpoint("sts")
	switch {
	case configured != "" || err != nil:
		return withScheme(configured), err
	case t.region == "":
		return credentials.DefaultSTSRoleEndpoint, nil
	case strings.HasPrefix(t.region, "cn-"):
		return "https://sts." + t.region + ".amazonaws.com.cn", nil
	}
	return "https://sts." + t.region + ".amazonaws.com", nil
}

// ask sends one request, which is signed if there is a key.
func (t tokenService) ask(
	cc *credentials.CredContext, form url.Values, key *credentials.Value,
) (credentials.Value, error) {
	req, err := t.newRequest(form.Encode(), key)
	if err != nil {
		return credentials.Value{}, err
	}
	resp, err := cc.Client.Do(req)
	if err != nil {
		return credentials.Value{}, httpx.NoAnswer(err)
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(io.LimitReader(resp.Body, largestSTSAnswer))
	if err != nil {
		return credentials.Value{}, httpx.NoAnswer(err)
	}
	value, err := parseSTSAnswer(resp.StatusCode, text)
	if err != nil {
		return value, fmt.Errorf("%s did not grant the role %q: %w", req.URL.Host, form.Get("RoleArn"), err)
	}
	return value, nil
}

func (t tokenService) newRequest(body string, key *credentials.Value) (*http.Request, error) {
	endpoint, err := t.endpoint()
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequest(http.MethodPost, endpoint, strings.NewReader(body))
	if err != nil {
		return nil, errors.New("the URL of the STS endpoint is malformed")
	}
	req.URL.Path = cmp.Or(req.URL.Path, "/") // The signature covers it.
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if key == nil {
		return req, nil
	}
	req.Header.Set("X-Amz-Content-Sha256", digest.FromString(body).Encoded())
	if key.SessionToken != "" {
		req.Header.Set("X-Amz-Security-Token", key.SessionToken)
	}
	return signer.SignV4STS(*req, key.AccessKeyID, key.SecretAccessKey, cmp.Or(t.region, "us-east-1")), nil
}

// An stsAnswer holds what either action, or a refusal, may say.
type stsAnswer struct {
	ByKey      stsSession `xml:"AssumeRoleResult>Credentials"`
	ByIdentity stsSession `xml:"AssumeRoleWithWebIdentityResult>Credentials"`
	Refusal    stsRefusal `xml:"Error"`
	stsRefusal            // Some servers refuse in S3's form, which has no outer element.
}

type stsSession struct {
	AccessKeyID     string `xml:"AccessKeyId"`
	SecretAccessKey string
	SessionToken    string
	Expiration      time.Time
}

type stsRefusal struct{ Code, Message string }

func parseSTSAnswer(status int, text []byte) (credentials.Value, error) {
	var answer stsAnswer
	malformed := xml.Unmarshal(text, &answer)
	session := cmp.Or(answer.ByKey, answer.ByIdentity)
	if status == http.StatusOK && malformed == nil && session.AccessKeyID != "" && session.SecretAccessKey != "" {
		return credentials.Value{
			AccessKeyID:     session.AccessKeyID,
			SecretAccessKey: session.SecretAccessKey,
			SessionToken:    session.SessionToken,
			Expiration:      session.Expiration,
			SignerType:      credentials.SignatureV4,
		}, nil
	}
	refusal := cmp.Or(answer.Refusal, answer.stsRefusal)
	err := fmt.Errorf("HTTP %d, with no credentials", status)
	if refusal.Code != "" {
		err = fmt.Errorf("%.300s (%.50s)", refusal.Message, refusal.Code)
	}
	if errors.Is(httpx.StatusKind(status), ErrUnreachable) || slices.Contains(passingSTSCodes, refusal.Code) {
		err = httpx.Passing(err)
	}
	return credentials.Value{}, err
}
