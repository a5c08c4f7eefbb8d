package main

import (
	"strings"
	"testing"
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
