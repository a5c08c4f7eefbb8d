package locked

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"rcache/fetch"
	"rcache/internal/testenv"
	"rcache/verify"
)

var zeroSum = "h1:" + strings.Repeat("A", 43) + "="

// fromWindows returns a text as an editor there may save it.
func fromWindows(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }

// fuzzLock checks what all kinds of lock file have in common.
func fuzzLock(f *testing.F, name string, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	path := filepath.Join(f.TempDir(), name)
	read := func(text string) []File {
		testenv.Must(0, os.WriteFile(path, []byte(text), 0o600))
		var found Found
		_ = found.add(path, formats[name]) // a lock with gaps still gives files
		return found.Files
	}
	f.Fuzz(func(t *testing.T, text string) {
		files := read(text)
		for _, file := range files {
			checkFile(t, file)
		}
		if strings.ContainsAny(text, "\r\ufeff") {
			return
		}
		if other := read(fromWindows(text)); !reflect.DeepEqual(other, files) {
			t.Errorf("it names %q, but with a BOM and CRLF %q", files, other)
		}
	})
}

// checkFile wants a digest that a download can have, and a name that stays in the folder where a build finds it.
func checkFile(t *testing.T, file File) {
	if file.Ecosystem == Go {
		if len(file.Digest) != len(zeroSum) {
			t.Errorf("%s has the sum %q", file, file.Digest)
		}
		if path, err := file.ProxyPath(); err != nil || !filepath.IsLocal(path) {
			t.Errorf("%s is at %q: %v", file, path, err)
		}
		return
	}
	if _, err := verify.ParseChecksum(file.Digest); err != nil {
		t.Errorf("%s: %v", file, err)
	}
	if file.Ecosystem == Cargo && strings.Contains(file.Name+file.Version, "/") {
		t.Errorf("%s is no name for a folder", file)
	}
}

func FuzzGoSum(f *testing.F) {
	fuzzLock(f, "go.sum",
		"x.test/Low v1.0.0 "+zeroSum+"\n\nx.test/Low v1.0.0/go.mod "+zeroSum+"\nx.test/b v2.0.0 h2:later\n",
		"x.test/low v1.0.0 h1:",
	)
}

func FuzzCargoLock(f *testing.F) {
	const crate = "[[package]]\nname = \"low\"\nversion = \"1.0.0\"\nsource = \"" + CratesIO + "\"\n"
	sum := `"` + strings.Repeat("ab", 32) + "\"\n"
	fuzzLock(f, "Cargo.lock",
		crate+"checksum = "+sum+"[[package]]\nname = \"own\"\n",
		crate+`checksum = "abab"`,
		crate+"[metadata]\n\"checksum low 1.0.0 ("+CratesIO+")\" = "+sum,
	)
}

func FuzzPackageLock(f *testing.F) {
	integrity := `"integrity": "sha1-` + strings.Repeat("A", 27) + `="`
	fuzzLock(f, "package-lock.json",
		`{"packages": {"": {},
		"node_modules/@a/b": {"version": "1.0.0", "resolved": "https://x.test/b.tgz", `+integrity+`},
		"node_modules/c": {"version": "npm:d@2.0.0", "os": ["!win32"], `+integrity+`}}}`,
		`{"dependencies": {"a": {"version": "1.0.0", `+integrity+`, "dependencies": {"b": {"bundled": true}}}}}`,
	)
}

func FuzzYarnLock(f *testing.F) {
	const entry = "# yarn lockfile v1\n\n\"@a/b@^1\", \"@a/b@~1\":\n  version \"1.0.0\"\n"
	fuzzLock(f, "yarn.lock",
		entry+"  resolved \"https://x.test/b.tgz#"+strings.Repeat("ab", 20)+"\"\n  dependencies:\n    c \"^2\"\n",
		entry+"  resolved \"https://x.test/b.tgz\"\n  integrity sha1-"+strings.Repeat("A", 27)+"=\n",
		entry+"  resolved \"https://x.test/b.tgz#ab\"\n",
		entry+"  resolved \"https://x.test/b.tgz\"\n  integrity sha1-AAAA\n",
		"__metadata:\n  version: 8\n",
	)
}

// Each tool gets the same text, and makes of it what it can.
func FuzzSettingsReadAlikeWithCRLF(f *testing.F) {
	f.Add("GOPROXY=x.test/go|https://y.test/,direct\nGOPRIVATE=own.test/*\n")
	f.Add("registry = \"https://x.test/npm/\"\n@a:registry=https://y.test\n//y.test/:_authToken=${TOKEN}\n")
	f.Add("[source.crates-io]\nreplace-with = \"site\"\n[source.site]\nlocal-registry = \"crates\"\n")
	f.Add("[source.crates-io]\nreplace-with = \"a\"\n[registries.a]\nindex = \"sparse+https://x.test/\"\n")
	home := f.TempDir()
	path := filepath.Join(home, "config")
	f.Setenv("GOENV", path)
	f.Setenv("CARGO_HOME", home)
	f.Setenv("npm_config_userconfig", path)
	for _, name := range []string{"GOPROXY", "GOPRIVATE", "GONOPROXY", "npm_config_registry", "NPM_CONFIG_REGISTRY"} {
		f.Setenv(name, "")
	}
	files := []File{
		{Go, "x.test/low", "v1.0.0", "zip", "h1:AAAA", ""},
		{Cargo, "low", "1.0.0", "crate", "abab", CratesIO},
		{NPM, "@a/b", "1.0.0", "tgz", "abab", NPMRegistry + "/@a/b/-/b-1.0.0.tgz"},
	}
	places := func(text string) (found []string) {
		testenv.Must(0, os.WriteFile(path, []byte(text), 0o600))
		registries := NewRegistries(&fetch.Fetcher{})
		for _, file := range files {
			source := registries.Source(file)
			found = append(found, strings.Join(source.URLs, " "), source.Authorization)
		}
		moved, _ := registries.Redirect(cratesIOIndex + "/config.json")
		return append(found, moved)
	}
	f.Fuzz(func(t *testing.T, text string) {
		plain := places(text)
		// The line ends in TOML's long strings are a part of their values.
		if strings.Contains(text, "\r") || strings.Contains(text, `"""`) || strings.Contains(text, "'''") {
			return
		}
		if other := places(strings.ReplaceAll(text, "\n", "\r\n")); !reflect.DeepEqual(other, plain) {
			t.Errorf("it gives %q, but with CRLF %q", plain, other)
		}
	})
}
