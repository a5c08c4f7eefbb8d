package cache_test

import (
	"path/filepath"
	"strings"
	"testing"

	"rcache/cache"
	"rcache/internal/testenv"
)

func TestLocationsHoldNoSecrets(t *testing.T) {
	testenv.ClearAWS(t)
	here, err := filepath.Abs(".")
	must(t, err)
	for location, want := range map[string]string{
		"/srv/cache/":                          "/srv/cache",
		"build:2":                              here + "/build:2",
		"/srv/100%":                            "/srv/100%",
		"file:///srv/my%20cache":               "/srv/my cache",
		"file://localhost/srv":                 "/srv",
		"file:/srv":                            "/srv",
		"file://relative/dir":                  here + "/relative/dir",
		"s3://bucket":                          "s3://bucket",
		"s3://bucket/a/b/?region=x":            "s3://bucket/a/b",
		"s3://bucket/a?endpoint=host:9":        "s3://bucket/a?endpoint=https://host:9",
		"HTTPS://me:secret@host:8/a/?k=secret": "https://host:8/a",
	} {
		if got := open(t, location).Location(""); got != want {
			t.Errorf("%s is at %s, want %s", location, got, want)
		}
	}
}

func TestBadLocationsAreExplained(t *testing.T) {
	testenv.ClearAWS(t)
	for location, want := range map[string]string{
		"":                               "empty",
		"file://":                        "names no folder",
		"gs://me:secret@bucket":          "not a known kind of store",
		"https://me:secret/1@host":       "malformed",
		"s3:bucket":                      "malformed",
		"s3://id:secret@bucket":          "AWS_ACCESS_KEY_ID",
		"s3://a/x":                       "s3://BUCKET/PREFIX",
		"s3://bucket/../x":               "not a plain relative path",
		"s3://bucket?token=secret":       `bad URL parameter "token"`,
		"s3://bucket?profile=absent":     `no AWS profile "absent"`,
		"s3://bucket?endpoint=host/path": "no path",
	} {
		_, err := cache.Open(location, cache.Options{})
		wantError(t, err, nil, want)
		if err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("the error shows a secret: %v", err)
		}
	}
}
