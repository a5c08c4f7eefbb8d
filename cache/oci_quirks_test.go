package cache_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"rcache/cache"
	"rcache/cache/cachetest"
	"rcache/internal/testenv"
)

func registryError(w http.ResponseWriter, status int, code, message, detail string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"errors": [{"code": %q, "message": %q, "detail": %q}]}`, code, message, detail)
}

// likeGitLab refuses a manifest with any media type but those of an image.
func likeGitLab(w http.ResponseWriter, r *http.Request, next http.Handler) {
	if r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/manifests/") {
		manifest, _ := io.ReadAll(r.Body)
		for _, match := range regexp.MustCompile(`Type":"([^"]+)`).FindAllStringSubmatch(string(manifest), -1) {
			if !strings.HasPrefix(match[1], "application/vnd.oci.image.") {
				registryError(w, http.StatusBadRequest, "MANIFEST_INVALID", "invalid", "unknown media type: "+match[1])
				return
			}
		}
		r.Body = io.NopCloser(bytes.NewReader(manifest))
	}
	next.ServeHTTP(w, r)
}

func TestRegistryThatTakesOnlyKnownMediaTypes(t *testing.T) {
	t.Parallel()
	server := testenv.StartRegistry(t, testenv.Deletions)
	strict := func(t *testing.T) cache.Store {
		store, _ := throughProxy(t, server, testenv.Faults{Intercept: likeGitLab})
		return store
	}
	cachetest.Run(t, strict)

	direct := open(t, server.URL(repositoryFor(t)))
	must(t, put(t, direct, "artifact", "first form"))
	must(t, put(t, strict(t), "image", "second form"))
	if got := keysOf(t, direct, ""); !slices.Equal(got, []string{"artifact", "image"}) {
		t.Errorf("listed %q", got)
	}
	manifest, err := cache.RegistryOf(direct).Manifest(t.Context(), "artifact")
	if manifest.ArtifactType != "application/vnd.rcache.object.v1" {
		t.Errorf("earlier releases cannot read the type %q, %v", manifest.ArtifactType, err)
	}
}

func fakeRegistry(t *testing.T, handle func(n int32, w http.ResponseWriter, r *http.Request)) cache.Store {
	return open(t, "oci+"+serve(t, handle)+"/site/cache")
}

func TestRefusalShowsItsDetail(t *testing.T) {
	store := fakeRegistry(t, func(_ int32, w http.ResponseWriter, _ *http.Request) {
		registryError(w, http.StatusForbidden, "DENIED", "refused", "over quota, see https://host/q?pw=secret")
	})
	wantError(t, put(t, store, "x", ""), cache.ErrFull, "refused: over quota, see https://host/q?pw=xxxxx")
}

func TestHarborsNewRepositoryIsEmpty(t *testing.T) {
	lacking := func(message string) cache.Store {
		return fakeRegistry(t, func(_ int32, w http.ResponseWriter, _ *http.Request) {
			registryError(w, http.StatusNotFound, "NOT_FOUND", message, "")
		})
	}
	must(t, listError(t, lacking("repository site/cache not found"), ""))
	wantError(t, listError(t, lacking("project site not found"), ""), nil, "project site not found")
}

func TestBrokenTagListIsNoShortOne(t *testing.T) {
	store := fakeRegistry(t, func(n int32, w http.ResponseWriter, r *http.Request) {
		switch n {
		case 1:
			registryError(w, http.StatusOK, "UNKNOWN", "try again", "")
		case 2:
			w.Header().Set("Link", fmt.Sprintf(`<%s?last=a>; rel="next"`, r.URL.Path))
			fmt.Fprint(w, `{"tags": ["a"]}`)
		default:
			registryError(w, http.StatusNotFound, "NAME_UNKNOWN", "unknown", "")
		}
	})
	_, err := cache.RegistryOf(store).Tags(t.Context())
	wantError(t, err, nil, "NAME_UNKNOWN")
}

func TestBlobIsReadWithoutItsManifest(t *testing.T) {
	store := fakeRegistry(t, func(_ int32, w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.URL.Path, "/blobs/sha256:") {
			t.Errorf("asked for %s", r.URL.Path)
		}
		fmt.Fprint(w, "content")
	})
	if got, err := read(t, store, blobKeyOf("content")); got != "content" {
		t.Errorf("got %q, %v", got, err)
	}
}
