package fetch_test

import (
	"testing"

	"rcache/fetch"
)

func TestRedactHidesSecretsEvenInMalformedURLs(t *testing.T) {
	for url, want := range map[string]string{
		"https://ada:secret@host/a.tgz?token=secret&v=1": "https://xxxxx@host/a.tgz?token=xxxxx&v=1",
		"https://ada:sec/ret@host/a.tgz":                 "https://xxxxx@host/a.tgz",
		"https://host:8080/@scope/a.tgz":                 "https://host:8080/@scope/a.tgz",
		"https://[::1]:8080/@scope/a.tgz":                "https://[::1]:8080/@scope/a.tgz",
	} {
		if got := fetch.Redact(url); got != want {
			t.Errorf("%s became %s, want %s", url, got, want)
		}
	}
}
