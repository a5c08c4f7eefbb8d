package cache_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"math/big"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"rcache/cache"
	"rcache/cache/cachetest"
	"rcache/internal/testenv"
)

func repositoryFor(t *testing.T) string { return "test/" + strings.ToLower(path.Base(t.Name())) }

func keysOf(t *testing.T, store cache.Store, prefix string) []string {
	t.Helper()
	var keys []string
	for info, err := range store.List(t.Context(), prefix) {
		must(t, err)
		keys = append(keys, info.Key)
	}
	return slices.Sorted(slices.Values(keys))
}

func blobKeyOf(content string) string { return fmt.Sprintf("blobs/%x", sha256.Sum256([]byte(content))) }

func TestRegistryConforms(t *testing.T) {
	for name, settings := range map[string][]string{"WithDeletions": {testenv.Deletions}, "WithoutDeletions": nil} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testenv.StartRegistry(t, settings...)
			cachetest.Run(t, func(t *testing.T) cache.Store { return open(t, server.URL(repositoryFor(t))) })
			t.Run("GarbageCollection", func(t *testing.T) { collectorTakesOnlyWhatWasDeleted(t, server) })
			t.Run("Faults", func(t *testing.T) { registrySurvivesFaults(t, server) })
		})
	}
}

func collectorTakesOnlyWhatWasDeleted(t *testing.T, server *testenv.Registry) {
	store := open(t, server.URL(repositoryFor(t)))
	large := strings.Repeat("large", 20_000)
	kept := map[string]string{blobKeyOf("kept"): "kept", "pointer": "new", "copy": large}
	must(t, put(t, store, "pointer", "old"))
	for key, content := range kept {
		must(t, put(t, store, key, content))
	}
	for key, content := range map[string]string{blobKeyOf("gone"): "gone", "twin": large} {
		must(t, put(t, store, key, content))
		must(t, store.Delete(t.Context(), key))
	}
	must(t, server.CollectGarbage())
	for key, content := range kept {
		if got, err := read(t, store, key); got != content {
			t.Errorf("%s has %d bytes, %v", key, len(got), err)
		}
	}
	for content, status := range map[string]int{"kept": http.StatusOK, "gone": http.StatusNotFound} {
		sum := sha256.Sum256([]byte(content))
		resp, err := http.Get(fmt.Sprintf("http://%s/v2/%s/blobs/sha256:%x", server.Host, repositoryFor(t), sum))
		must(t, err)
		if resp.Body.Close(); resp.StatusCode != status {
			t.Errorf("the blob that is %s: %s", content, resp.Status)
		}
	}
}

// throughProxy opens a repository of the registry.
func throughProxy(t *testing.T, server *testenv.Registry, faults testenv.Faults) (cache.Store, *testenv.Proxy) {
	proxy := testenv.StartProxy(t, "http://"+server.Host, faults)
	return open(t, "oci+"+proxy.URL+"/"+repositoryFor(t)), proxy
}

func registrySurvivesFaults(t *testing.T, server *testenv.Registry) {
	faults := testenv.Faults{Resets: 0.04, Unavailable: 0.04, LostReplies: 0.04, ShortReads: 0.04, Seed: 1}
	store, proxy := throughProxy(t, server, faults)
	for i := range 12 {
		content := strings.Repeat(fmt.Sprint(i), 1<<(2*i%20))
		must(t, put(t, store, "object", content))
		if got, err := read(t, store, "object"); got != content {
			t.Errorf("got %d of %d bytes, %v", len(got), len(content), err)
		}
		if keys := keysOf(t, store, ""); len(keys) != 1 {
			t.Errorf("listed %q", keys)
		}
	}
	if proxy.Injected() == 0 {
		t.Error("no fault was met")
	}
}

func TestRegistryQuirks(t *testing.T) {
	t.Parallel()
	server := testenv.StartRegistry(t, testenv.Deletions)
	for name, test := range map[string]func(*testing.T, *testenv.Registry){
		"TagsInPages":     tagsComeInPagesAndAnyOrder,
		"ForeignTags":     foreignTagsAreReadButNotListed,
		"RedirectedBlobs": blobsMayBeRedirected,
		"FewRequests":     objectsTakeFewRequests,
	} {
		t.Run(name, func(t *testing.T) { test(t, server) })
	}
}

// Each page fails once, which is more failures than one operation may have.
func tagsComeInPagesAndAnyOrder(t *testing.T, server *testenv.Registry) {
	direct := open(t, server.URL(repositoryFor(t)))
	var keys []string
	for i := range 8 {
		keys = append(keys, fmt.Sprint("key", i))
		must(t, put(t, direct, keys[i], ""))
	}
	tags := slices.Clone(keys)
	slices.Reverse(tags)
	var requests atomic.Int32
	intercept := func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch i := slices.Index(tags, r.FormValue("last")) + 1; {
		case !strings.HasSuffix(r.URL.Path, "/tags/list"):
			next.ServeHTTP(w, r)
		case requests.Add(1)%2 == 1:
			w.WriteHeader(http.StatusTooManyRequests)
		case i == len(tags):
			fmt.Fprint(w, `{"tags": null}`)
		default:
			w.Header().Set("Link", fmt.Sprintf(`<%s?n=1&last=%s>; rel="next"`, r.URL.Path, tags[i]))
			fmt.Fprintf(w, `{"tags": [%q]}`, tags[i])
		}
	}
	store, _ := throughProxy(t, server, testenv.Faults{Intercept: intercept})
	if got := keysOf(t, store, "key"); !slices.Equal(got, keys) {
		t.Errorf("listed %q", got)
	}
}

func foreignTagsAreReadButNotListed(t *testing.T, server *testenv.Registry) {
	store := open(t, server.URL(repositoryFor(t)))
	must(t, put(t, store, blobKeyOf("layer"), "layer"))
	layer := fmt.Sprintf(`{"digest": "sha256:%x", "size": 5, "mediaType": "application/vnd.oci.image.layer.v1.tar"}`,
		sha256.Sum256([]byte("layer")))
	address := fmt.Sprintf("http://%s/v2/%s/manifests/latest", server.Host, repositoryFor(t))
	req := testenv.Must(http.NewRequest(http.MethodPut, address,
		strings.NewReader(`{"schemaVersion": 2, "config": `+layer+`, "layers": [`+layer+`]}`)))
	req.Header.Set("Content-Type", "application/vnd.oci.image.manifest.v1+json")
	testenv.Must(http.DefaultClient.Do(req)).Body.Close()

	must(t, store.Delete(t.Context(), "latest"))
	if keys := keysOf(t, store, ""); len(keys) != 1 {
		t.Errorf("listed %q", keys)
	}
	registry := cache.RegistryOf(store)
	manifest, err := registry.Manifest(t.Context(), "latest")
	must(t, err)
	part, err := registry.Blob(t.Context(), manifest.Layers[0].Digest.String(), 1, 3)
	must(t, err)
	defer part.Close()
	if got, err := io.ReadAll(part); string(got) != "aye" {
		t.Errorf("got %q, %v", got, err)
	}
}

func blobsMayBeRedirected(t *testing.T, server *testenv.Registry) {
	must(t, put(t, open(t, server.URL(repositoryFor(t))), blobKeyOf("content"), "content"))
	storage := serve(t, func(n int32, w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the login followed a redirect")
		}
		if n > 1 {
			w.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprint(w, "content")
	})
	intercept := func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch _, _, loggedIn := r.BasicAuth(); {
		case !loggedIn:
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		case strings.Contains(r.URL.Path, "/blobs/"):
			http.Redirect(w, r, storage+"/blob?signature=secret", http.StatusTemporaryRedirect)
		default:
			next.ServeHTTP(w, r)
		}
	}
	proxy := testenv.StartProxy(t, "http://"+server.Host, testenv.Faults{Intercept: intercept})
	login := cache.Options{OCI: cache.OCIOptions{Username: "me", Password: "secret"}}
	store, err := cache.Open("oci+"+proxy.URL+"/"+repositoryFor(t), login)
	must(t, err)
	if got, err := read(t, store, blobKeyOf("content")); got != "content" {
		t.Errorf("got %q, %v", got, err)
	}
	_, err = read(t, store, blobKeyOf("content"))
	if wantError(t, err, cache.ErrDenied, "403"); strings.Contains(fmt.Sprint(err), "secret") {
		t.Errorf("the signed URL is shown: %v", err)
	}
}

func objectsTakeFewRequests(t *testing.T, server *testenv.Registry) {
	store, proxy := throughProxy(t, server, testenv.Faults{})
	must(t, put(t, store, blobKeyOf("blob"), "blob"))
	testenv.Must(read(t, store, blobKeyOf("blob")))
	proxy.TakeRequests()
	must(t, put(t, store, "pointer", "small"))
	testenv.Must(read(t, store, "pointer"))
	testenv.Must(read(t, store, blobKeyOf("blob")))
	if requests := proxy.TakeRequests(); len(requests) != 3 {
		t.Errorf("made the requests %q", requests)
	}
	keys, err := cache.Keys(t.Context(), store, "", []string{"pointer", "absent"})
	if requests := proxy.TakeRequests(); len(keys) != 2 || len(requests) != 2 {
		t.Errorf("listed %q by the requests %q, %v", keys, requests, err)
	}
}

// dockerConfig writes the file that `docker login` would.
func dockerConfig(t *testing.T, text string) {
	dir := t.TempDir()
	t.Setenv("DOCKER_CONFIG", dir)
	t.Setenv("REGISTRY_AUTH_FILE", "")
	must(t, os.WriteFile(filepath.Join(dir, "config.json"), []byte(text), 0o600))
}

func logins(host, login string) string {
	return fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, host, base64.StdEncoding.EncodeToString([]byte(login)))
}

func TestRegistryWithPasswords(t *testing.T) {
	dir := t.TempDir()
	passwords := filepath.Join(dir, "passwords")
	must(t, exec.Command(testenv.Program(t, "htpasswd"), "-cbB", passwords, "me", "secret:1").Run())
	server := testenv.StartRegistry(t, "REGISTRY_AUTH_HTPASSWD_REALM=test", "REGISTRY_AUTH_HTPASSWD_PATH="+passwords)
	must(t, os.WriteFile(filepath.Join(dir, "docker-credential-vault"),
		fmt.Appendf(nil, "#!/bin/sh\n[ \"$1 $(cat)\" = 'get %s' ] &&\n"+
			"echo '{\"Username\": \"me\", \"Secret\": \"secret:1\"}'", server.Host), 0o700))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	for name, c := range map[string]struct{ config, refusal string }{
		"file":           {config: logins(server.Host, "me:secret:1")},
		"helper":         {config: fmt.Sprintf(`{"credHelpers": {%q: "vault"}}`, server.Host)},
		"store":          {config: `{"credsStore": "vault"}`},
		"other registry": {logins("127.0.0.1:1", "me:secret:1"), "were found; run `docker login " + server.Host},
		"wrong":          {logins(server.Host, "me:secret:2"), "docker login"},
		"malformed":      {logins(server.Host, "secret"), "config.json"},
		"not JSON":       {"{", "config.json"},
		"absent helper":  {`{"credsStore": "absent"}`, "docker-credential-absent"},
	} {
		t.Run(name, func(t *testing.T) {
			dockerConfig(t, c.config)
			err := put(t, open(t, server.URL("private")), blobKeyOf(name), name)
			kind := cache.ErrMisconfigured
			if strings.Contains(c.refusal, "docker login") {
				kind = cache.ErrDenied
			}
			if c.refusal == "" {
				must(t, err)
			} else if wantError(t, err, kind, c.refusal); strings.Contains(fmt.Sprint(err), "secret") {
				t.Errorf("the password is shown: %v", err)
			}
		})
	}
	t.Run("Podman's file", func(t *testing.T) {
		dockerConfig(t, logins(server.Host, "me:secret:1"))
		t.Setenv("REGISTRY_AUTH_FILE", filepath.Join(os.Getenv("DOCKER_CONFIG"), "config.json"))
		t.Setenv("DOCKER_CONFIG", t.TempDir())
		must(t, put(t, open(t, server.URL("private")), "x", ""))
	})
}

// A tokenService lets anyone pull and one user push, and nobody delete.
type tokenService struct {
	key         *ecdsa.PrivateKey
	certificate []byte
	issued      atomic.Int32
}

func (s *tokenService) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	user, password, _ := r.BasicAuth()
	if r.FormValue("refresh_token") == "identity" {
		user, password = "me", "secret"
	}
	actions := []string{"pull"}
	if user == "me" && password == "secret" {
		actions = append(actions, "push")
	} else if user != "" {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	s.issued.Add(1)
	encode := base64.RawURLEncoding.EncodeToString
	chain := base64.StdEncoding.EncodeToString(s.certificate)
	header := fmt.Appendf(nil, `{"typ": "JWT", "alg": "ES256", "x5c": [%q]}`, chain)
	claims := fmt.Appendf(nil, `{"iss": "test", "aud": "test", "exp": %d,
		"access": [{"type": "repository", "name": "site/cache", "actions": %s}]}`,
		time.Now().Add(time.Hour).Unix(), testenv.Must(json.Marshal(actions)))
	signed := encode(header) + "." + encode(claims)
	sum := sha256.Sum256([]byte(signed))
	a, b, _ := ecdsa.Sign(rand.Reader, s.key, sum[:])
	signature := append(a.FillBytes(make([]byte, 32)), b.FillBytes(make([]byte, 32))...)
	fmt.Fprintf(w, `{"access_token": "%s.%s"}`, signed, encode(signature))
}

func TestRegistryWithTokens(t *testing.T) {
	tokens := &tokenService{key: testenv.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour)}
	key := tokens.key
	tokens.certificate = testenv.Must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	bundle := filepath.Join(t.TempDir(), "bundle.pem")
	must(t, os.WriteFile(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: tokens.certificate}), 0o600))
	realm := httptest.NewServer(tokens)
	defer realm.Close()
	server := testenv.StartRegistry(t, testenv.Deletions,
		"REGISTRY_AUTH_TOKEN_REALM="+realm.URL, "REGISTRY_AUTH_TOKEN_SERVICE=test",
		"REGISTRY_AUTH_TOKEN_ISSUER=test", "REGISTRY_AUTH_TOKEN_ROOTCERTBUNDLE="+bundle)
	var expired atomic.Int32 // so many of the next requests are taken for ones with old tokens
	intercept := func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPut && expired.Add(-1) >= 0 {
			r.Header.Del("Authorization")
		}
		next.ServeHTTP(w, r)
	}
	proxy := testenv.StartProxy(t, "http://"+server.Host, testenv.Faults{Intercept: intercept})
	host := strings.TrimPrefix(proxy.URL, "http://")
	location := "oci+http://" + host + "/site/cache"

	dockerConfig(t, logins(host, "me:secret"))
	writer := open(t, location)
	for i := range 10 {
		must(t, put(t, writer, blobKeyOf(fmt.Sprint(i)), fmt.Sprint(i)))
	}
	if n := tokens.issued.Load(); n > 2 {
		t.Errorf("%d tokens were fetched for pulling and pushing", n)
	}
	for _, key := range []string{"pointer", blobKeyOf("late")} {
		expired.Store(1)
		must(t, put(t, writer, key, "late"))
	}
	must(t, writer.Delete(t.Context(), "pointer"))

	dockerConfig(t, fmt.Sprintf(`{"auths": {%q: {"identitytoken": "identity"}}}`, host))
	must(t, put(t, open(t, location), "other", ""))

	dockerConfig(t, logins(host, "me:wrong"))
	_, err := read(t, open(t, location), "other")
	wantError(t, err, cache.ErrDenied, "docker login")

	dockerConfig(t, "{}")
	anonymous := open(t, location)
	if keys := keysOf(t, anonymous, ""); len(keys) != 12 {
		t.Errorf("listed %q", keys)
	}
	wantError(t, put(t, anonymous, blobKeyOf("x"), "x"), cache.ErrDenied, "docker login")
	wantError(t, anonymous.Delete(t.Context(), "other"), cache.ErrDenied, "docker login")
}

func TestWhatIsNoRegistryIsExplained(t *testing.T) {
	web := serve(t, func(_ int32, w http.ResponseWriter, r *http.Request) { http.NotFound(w, r) })
	wantError(t, put(t, open(t, "oci+"+web+"/cache"), "x", ""), nil, "check that this is a registry")
	withTLS := open(t, "oci"+strings.TrimPrefix(web, "http")+"/cache")
	wantError(t, put(t, withTLS, "x", ""), cache.ErrUnreachable, "write oci+http://")
	for _, location := range []string{"oci://127.0.0.1", "oci://127.0.0.1/Cache", "oci://127.0.0.1/cache:latest"} {
		_, err := cache.Open(location, cache.Options{})
		wantError(t, err, nil, "write oci://HOST/REPOSITORY")
	}
}
