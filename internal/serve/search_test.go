package serve

import (
	"errors"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

func FuzzASearchStartsWithItsName(f *testing.F) {
	for _, seed := range []string{"HDF5@1.14 +mpi ^zlib", "py- %gcc@", "build_type=Release", "/abc", "a b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, err := parseQuery(&http.Request{Form: url.Values{"q": {text}}})
		if err != nil {
			if _, isBad := errors.AsType[badRequest](err); !isBad {
				t.Errorf("the error does not blame the request: %v", err)
			}
			return
		}
		typed := strings.ToLower(strings.TrimSpace(text))
		if !strings.HasPrefix(typed, want.Name) || strings.ContainsAny(want.Name, " @=") {
			t.Errorf("the name is %q", want.Name)
		}
	})
}
