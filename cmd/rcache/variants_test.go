package main

import (
	"strings"
	"testing"
	"time"
)

func TestVariantsAfterASpecAreNotFlags(t *testing.T) {
	for typed, want := range map[string]string{
		"resolve app -openmp -o out":                "resolve app ~openmp -o out",
		"-C cfg resolve app -mpi ^lib -x11+shared":  "-C cfg resolve app ~mpi ^lib ~x11+shared",
		"mirror create -dout app -debug -j4 -Dn 2":  "mirror create -dout app ~debug -j4 -Dn 2",
		"mirror create --repo site -nall app -aD":   "",
		"mirror create app -d./out -e=stack -h -v":  "",
		"mirror create app --exclude-specs -shared": "",
		"build-env app -java -- make -keep":         "build-env app ~java -- make -keep",
		"info app -estack":                          "",
	} {
		if want == "" {
			want = typed
		}
		if got := strings.Join(protectVariants(newRootCommand(), strings.Fields(typed)), " "); got != want {
			t.Errorf("%q became %q, want %q", typed, got, want)
		}
	}
}

func FuzzCommandLine(f *testing.F) {
	f.Add("mirror create -dout app -debug -j4 -- -x")
	f.Add("1.5w 2025-06-30 500GB")
	root := newRootCommand()
	f.Fuzz(func(t *testing.T, line string) {
		typed := strings.Split(line, " ")
		for i, word := range protectVariants(root, typed) {
			if word != typed[i] && "-"+strings.TrimPrefix(word, "~") != typed[i] {
				t.Errorf("%q became %q", typed[i], word)
			}
			if size, _ := parseSize(word); size < 0 {
				t.Errorf("%q is %d bytes", word, size)
			}
			if since, err := parseSince(word); err == nil && since.After(time.Now()) {
				t.Errorf("%q is in the future", word)
			}
		}
	})
}
