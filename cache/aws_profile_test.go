package cache_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"rcache/cache"
	"rcache/internal/testenv"
)

// signerOf returns the access key that signed a request.
func signerOf(r *http.Request) string {
	match := regexp.MustCompile(`Credential=([^/]+)`).FindStringSubmatch(r.Header.Get("Authorization"))
	if match == nil {
		return "nobody"
	}
	return match[1]
}

// grantRoles is an STS whose keys tell how they came about, as in "user-builder".
func grantRoles(n int32, w http.ResponseWriter, r *http.Request) {
	caller := r.FormValue("WebIdentityToken")
	if caller == "" {
		caller = signerOf(r)
	}
	role := r.FormValue("RoleArn")
	lacksSession := strings.Contains(caller, "-") && r.Header.Get("X-Amz-Security-Token") != "session"
	switch {
	case role == "flaky" && n == 1:
		http.Error(w, "<html>Try later</html>", http.StatusServiceUnavailable)
	case role == "guarded" && r.FormValue("ExternalId") != "42", lacksSession, r.FormValue("RoleSessionName") == "":
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprint(w, "<ErrorResponse><Error><Code>AccessDenied</Code><Message>No.</Message></Error></ErrorResponse>")
	default:
		fmt.Fprintf(w, `<%sResponse><%[1]sResult><Credentials><AccessKeyId>%s-%s</AccessKeyId>
<SecretAccessKey>secret</SecretAccessKey><SessionToken>session</SessionToken>
</Credentials></%[1]sResult></%[1]sResponse>`, r.FormValue("Action"), caller, role)
	}
}

// bucketSaying serves, as every object, a text and the key that asked for it.
func bucketSaying(t *testing.T, text string) string {
	return serve(t, func(_ int32, w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Last-Modified", "Mon, 02 Jan 2006 15:04:05 GMT")
		fmt.Fprint(w, text+signerOf(r))
	})
}

// readByProfile reads an object with the profile "site", of which settings are the start.
func readByProfile(t *testing.T, settings string) (string, error) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "token"), []byte("job\n"), 0o600))
	text := "[profile site]\n" + strings.ReplaceAll(settings, "DIR", dir) + `
[profile user]
aws_access_key_id = user
aws_secret_access_key = secret
[profile middle]
role_arn = middle
source_profile = user
[profile back]
role_arn = back
source_profile = site
[profile bare]
region = here
`
	must(t, os.WriteFile(filepath.Join(dir, "config"), []byte(text), 0o600))
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(dir, "config"))
	store, err := cache.Open(bucketURL+"?region=here&profile=site", cache.Options{})
	if err != nil {
		return "", err
	}
	return read(t, store, "x")
}

func TestProfilesAssumeRoles(t *testing.T) {
	testenv.ClearAWS(t)
	t.Setenv("AWS_ENDPOINT_URL", bucketSaying(t, ""))
	t.Setenv("AWS_ACCESS_KEY_ID", "variable")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "secret")
	t.Setenv("AWS_ROLE_ARN", "other")
	const ownKey = "aws_access_key_id = own\naws_secret_access_key = secret\n"
	for settings, want := range map[string]string{
		"role_arn = builder\nsource_profile = user":                   "user-builder",
		"role_arn = builder\nsource_profile = middle":                 "user-middle-builder",
		"role_arn = guarded\nsource_profile = user\nexternal_id = 42": "user-guarded",
		"role_arn = flaky\nsource_profile = user":                     "user-flaky",
		"role_arn = builder\ncredential_source = Environment":         "variable-builder",
		"role_arn = builder\nweb_identity_token_file = DIR/token":     "job-builder",
		ownKey + "role_arn = builder\nsource_profile = site":          "own-builder",
	} {
		t.Setenv("AWS_ENDPOINT_URL_STS", serve(t, grantRoles))
		if got, err := readByProfile(t, settings); got != want {
			t.Errorf("%q signs as %q, %v; want %s", settings, got, err, want)
		}
	}
}

func TestProfileThatCannotBeHonouredIsNoMissAndNoOutage(t *testing.T) {
	testenv.ClearAWS(t)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("AWS_ENDPOINT_URL", bucketSaying(t, ""))
	t.Setenv("AWS_ENDPOINT_URL_STS", serve(t, grantRoles))
	for settings, want := range map[string]string{
		"role_arn = a":                                              "needs one of",
		"role_arn = a\nsource_profile = absent":                     `no AWS profile "absent"`,
		"role_arn = a\nsource_profile = bare":                       "has no credentials",
		"role_arn = a\nsource_profile = back":                       "circle",
		"role_arn = a\nsource_profile = user\nmfa_serial = 1":       "mfa_serial",
		"role_arn = a\ncredential_source = Elsewhere":               "Elsewhere",
		"role_arn = a\nweb_identity_token_file = DIR/absent":        "absent",
		"role_arn = guarded\nsource_profile = user":                 "AccessDenied",
		"source_profile = user":                                     "no role_arn",
		"sso_session = work":                                        "sso_role_name",
		"sso_session = work\nsso_account_id = 1\nsso_role_name = a": "aws sso login",
	} {
		_, err := readByProfile(t, settings)
		wantError(t, err, cache.ErrMisconfigured, want)
		for _, other := range []error{cache.ErrNotFound, cache.ErrUnreachable, cache.ErrDenied} {
			if errors.Is(err, other) {
				t.Errorf("%q gives the kind %q too: %v", settings, other, err)
			}
		}
	}
}

func TestEndpointsOfTheServicesSection(t *testing.T) {
	testenv.ClearAWS(t)
	general := "endpoint_url = " + bucketSaying(t, "general ") + "\n"
	nested := "s3 =\n  endpoint_url = " + bucketSaying(t, "specific ") + "\n"
	sts := "sts =\n\tendpoint_url = " + serve(t, grantRoles) + "\n"
	const services = "services = local\n[services local]\n"
	const role = "role_arn = builder\nsource_profile = user\n"
	for settings, want := range map[string]string{
		general + services + nested + sts:        "specific nobody",
		general + services + sts:                 "general nobody",
		general + nested:                         "specific nobody",
		general + role + services + sts + nested: "specific user-builder",
	} {
		if got, err := readByProfile(t, settings); got != want {
			t.Errorf("%q gave %q, %v; want %q", settings, got, err, want)
		}
	}
	_, err := readByProfile(t, general+"services = misspelt")
	wantError(t, err, cache.ErrMisconfigured, "misspelt")

	t.Setenv("AWS_ENDPOINT_URL", bucketSaying(t, "variable "))
	if got, err := readByProfile(t, services+nested); got != "variable nobody" {
		t.Errorf("with AWS_ENDPOINT_URL: got %q, %v", got, err)
	}
}
