package cache_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"rcache/cache"
	"rcache/internal/testenv"
)

// An issuer is a bucket that takes only the latest session, and the places that give it out.
type issuer struct {
	*testing.T
	dir      string
	session  atomic.Int32
	lifetime time.Duration // that a session claims
	refused  atomic.Int32
	stsDown  atomic.Int32 // so many requests to STS fail
}

func (i *issuer) write(name, text string) string {
	path := filepath.Join(i.dir, name)
	must(i.T, os.WriteFile(path, []byte(text), 0o700))
	return path
}

func (i *issuer) expiration() string {
	return time.Now().Add(i.lifetime).UTC().Format(time.RFC3339Nano)
}

// rotate ends the session, and offers the next in every form.
func (i *issuer) rotate() {
	n := i.session.Add(1)
	i.write("token", fmt.Sprint("identity", n))
	const key = "aws_access_key_id = id\naws_secret_access_key = secret\n"
	i.write("credentials", fmt.Sprintf("[rewritten]\n%saws_session_token = session%d\n", key, n))
	i.write("answer", fmt.Sprintf(`{"Version": 1, "AccessKeyId": "id", "SecretAccessKey": "secret",
"SessionToken": "session%d", "Expiration": %q}`, n, i.expiration()))
}

func (i *issuer) serveBucket(_ int32, w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("X-Amz-Security-Token") != fmt.Sprint("session", i.session.Load()) {
		i.refused.Add(1)
		s3Error(w, http.StatusBadRequest, "ExpiredToken")
		return
	}
	fakeObject(w, r)
}

func (i *issuer) serveSTS(_ int32, w http.ResponseWriter, r *http.Request) {
	if i.stsDown.Add(-1) >= 0 {
		panic(http.ErrAbortHandler)
	}
	identity := fmt.Sprint("identity", i.session.Load())
	if r.FormValue("WebIdentityToken") != identity || r.FormValue("RoleArn") != "builder" {
		s3Error(w, http.StatusBadRequest, "InvalidIdentityToken")
		return
	}
	fmt.Fprintf(w, `<AssumeRoleWithWebIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/">
<AssumeRoleWithWebIdentityResult><Credentials>
<AccessKeyId>id</AccessKeyId><SecretAccessKey>secret</SecretAccessKey>
<SessionToken>session%d</SessionToken><Expiration>%s</Expiration>
</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`, i.session.Load(), i.expiration())
}

// newIssuer returns a store that gets its credentials by a profile, or by web identity from the environment.
func newIssuer(t *testing.T, profile string, lifetime time.Duration) (*issuer, cache.Store) {
	i := &issuer{T: t, dir: filepath.Join(t.TempDir(), "my files"), lifetime: lifetime}
	must(t, os.Mkdir(i.dir, 0o700))
	i.rotate()
	testenv.ClearAWS(t)
	t.Setenv("AWS_ENDPOINT_URL", serve(t, i.serveBucket))
	t.Setenv("AWS_ENDPOINT_URL_STS", serve(t, i.serveSTS))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(i.dir, "credentials"))
	t.Setenv("AWS_CONFIG_FILE", i.write("config", fmt.Sprintf(`
[profile process]
credential_process = "%s" "%s/answer"
[profile identity]
web_identity_token_file = %[2]s/token
role_arn = builder
`, i.write("get credentials", "#!/bin/sh\necho >>\"$1.log\"; cat \"$1\""), i.dir)))
	if t.Setenv("AWS_PROFILE", profile); profile == "" {
		t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", filepath.Join(i.dir, "token"))
		t.Setenv("AWS_ROLE_ARN", "builder")
	}
	return i, open(t, bucketURL+"?region=here")
}

func TestRejectedCredentialsAreRenewed(t *testing.T) {
	for _, profile := range []string{"", "identity", "process", "rewritten"} {
		t.Run(profile, func(t *testing.T) {
			i, store := newIssuer(t, profile, time.Hour)
			must(t, put(t, store, "x", "first"))
			i.rotate()
			_, err := store.Stat(t.Context(), "x")
			must(t, err)
			i.rotate()
			must(t, put(t, store, "x", "late"))
		})
	}
}

func TestCredentialsAreRenewedBeforeTheyExpire(t *testing.T) {
	for _, profile := range []string{"", "process"} {
		t.Run(profile, func(t *testing.T) {
			i, store := newIssuer(t, profile, 300*time.Millisecond)
			must(t, put(t, store, "x", "first"))
			time.Sleep(i.lifetime)
			i.rotate()
			if must(t, put(t, store, "x", "late")); i.refused.Load() > 0 {
				t.Error("expired credentials were sent")
			}
		})
	}
}

func TestCredentialsOutliveAnUploadsParts(t *testing.T) {
	i, _ := newIssuer(t, "", time.Hour)
	var parts atomic.Int32
	store := open(t, bucketURL+"?region=here&endpoint="+serve(t, func(n int32, w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("uploads") && n > 1 {
			t.Error("the upload began again")
		}
		if r.Method == http.MethodPut && parts.Add(1) == 1 {
			i.rotate()
		}
		i.serveBucket(n, w, r)
	}))
	must(t, store.Put(t.Context(), "large", zeros{}, 17<<20))
}

func TestCredentialProcessRunsOnlyWhenNeeded(t *testing.T) {
	i, store := newIssuer(t, "process", time.Hour)
	i.write("answer", `{"Version": 1, "AccessKeyId": "id", "SecretAccessKey": "secret", "SessionToken": "session1"}`)
	var group errgroup.Group
	for range 20 {
		group.Go(func() error { return put(t, store, "x", "") })
	}
	must(t, group.Wait())
	if runs := len(testenv.Must(os.ReadFile(filepath.Join(i.dir, "answer.log")))); runs != 1 {
		t.Errorf("it ran %d times", runs)
	}
}

func TestTroubleAtTheSourceOfCredentials(t *testing.T) {
	t.Run("half-written file", func(t *testing.T) {
		i, store := newIssuer(t, "rewritten", time.Hour)
		must(t, put(t, store, "x", ""))
		i.write("credentials", "[rewritten]\naws_access_key_id = id\n")
		must(t, put(t, store, "x", ""))
	})
	t.Run("STS is down for a moment", func(t *testing.T) {
		i, store := newIssuer(t, "", time.Hour)
		i.stsDown.Store(2)
		must(t, put(t, store, "x", ""))
	})
	t.Run("nothing newer", func(t *testing.T) {
		i, store := newIssuer(t, "rewritten", time.Hour)
		i.session.Add(1)
		wantError(t, put(t, store, "x", ""), cache.ErrDenied, "ExpiredToken")
	})
	t.Run("process fails", func(t *testing.T) {
		i, store := newIssuer(t, "process", time.Hour)
		i.write("get credentials", "#!/bin/sh\necho secret; echo log in first >&2; exit 3")
		err := put(t, store, "x", "")
		if wantError(t, err, cache.ErrMisconfigured, "log in first"); strings.Contains(fmt.Sprint(err), "secret") {
			t.Errorf("its output is shown: %v", err)
		}
	})
}
