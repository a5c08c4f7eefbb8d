package fetch_test

import (
	"net/http"
	"strings"
	"testing"

	"rcache/fetch"
)

func TestRedactHidesSecretsEvenInMalformedURLs(t *testing.T) {
	for url, want := range map[string]string{
		"https://ada:secret@host/a.tgz?pw=secret&v=1": "https://xxxxx@host/a.tgz?pw=xxxxx&v=xxxxx",
		"https://secret@host/a.git":                   "https://xxxxx@host/a.git",
		"https://ada:se?c#ret@host/a.tgz":             "https://xxxxx@host/a.tgz",
		"https://host/a.tgz?secret==":                 "https://host/a.tgz?xxxxx",
		"https://host/a;session=secret#pw=secret":     "https://host/a;session=xxxxx#pw=xxxxx",
		"https://host?pw=se@cret":                     "https://host?pw=xxxxx",
		"s3://b/k?endpoint=http://host&pw=secret":     "s3://b/k?endpoint=http://host&pw=xxxxx",
		"s3://b?endpoint=http://ada:secret@host":      "s3://b?endpoint=xxxxx",
		":pserver:ada:secret@host:/cvs":               ":pserver:xxxxx@host:/cvs",
		":pserver:anonymous@host:/cvs":                ":pserver:anonymous@host:/cvs",
		"ssh://git@host/a.git":                        "ssh://git@host/a.git",
		"git@host:a/b.git":                            "git@host:a/b.git",
		"https://ada:sec/ret@host/a.tgz":              "https://xxxxx@host/a.tgz",
		"https://host:8080/@scope/a.tgz":              "https://host:8080/@scope/a.tgz",
		"https://[::1]:8080/@scope/a.tgz":             "https://[::1]:8080/@scope/a.tgz",
	} {
		if got := fetch.Redact(url); got != want {
			t.Errorf("%s became %s, want %s", url, got, want)
		}
	}
}

func TestFilesAreNotNamedAfterSecrets(t *testing.T) {
	src := fetch.PatchSource("pkg", "https://host/fix.patch?full_index=1&pw=secret", "abcdef12", "")
	if got := src.Name; got != "pkg/fix.patch_full_index_1_pw_xxxxx-abcdef1" {
		t.Errorf("a mirror calls it %s", got)
	}
	if got := src.FileName(); got != "fix.patch?full_index=1&pw=xxxxx" {
		t.Errorf("a build calls it %s", got)
	}
}

func TestMalformedRedirectShowsNoSecret(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "http://ann:hunter2@127.0.0.1:port/a?pw=hunter2")
		w.WriteHeader(http.StatusFound)
	})
	message := newSite(t, fetch.Options{}).wantError(t, download("code", url), "Location")
	if strings.Contains(message, "hunter2") {
		t.Error(message)
	}
}
