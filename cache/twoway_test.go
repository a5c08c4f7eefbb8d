package cache_test

import (
	"net/http"
	"strings"
	"testing"

	"rcache/cache"
	"rcache/internal/testenv"
)

func TestLoginsGoByDirection(t *testing.T) {
	testenv.ClearAWS(t)
	signers := make(chan string, 10)
	location := bucketURL + "?region=here&endpoint=" + serve(t, func(_ int32, w http.ResponseWriter, r *http.Request) {
		signers <- r.Method + " " + signerOf(r)
		fakeObject(w, r)
	})
	login := func(id, secret string) cache.Options {
		return cache.Options{S3: cache.S3Options{AccessKeyID: id, SecretAccessKey: secret}}
	}
	for _, c := range []struct{ readSecret, writeSecret, want string }{
		{"set", "set", "GET reader, PUT writer, GET writer"},
		{"set", "", "GET reader, GET reader"},
		{"", "set", "GET writer, PUT writer, GET writer"},
	} {
		store, err := cache.OpenTwoWay(location, login("reader", c.readSecret), login("writer", c.writeSecret))
		must(t, err)
		testenv.Must(read(t, store, "x"))
		if err := put(t, store, "x", "text"); c.writeSecret == "" {
			wantError(t, err, cache.ErrMisconfigured, "half of an access key")
		}
		testenv.Must(read(t, store, "x"))
		var got []string
		for len(signers) > 0 {
			got = append(got, <-signers)
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("got %q, want %s", got, c.want)
		}
	}
	_, err := cache.OpenTwoWay(location, login("reader", ""), login("writer", ""))
	wantError(t, err, cache.ErrMisconfigured, "half of an access key")
}
