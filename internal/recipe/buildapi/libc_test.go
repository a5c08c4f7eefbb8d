package buildapi

import (
	"strings"
	"testing"

	"rcache/internal/python/interp"
)

func FuzzTheLoaderIsOneWordOfACompilersOutput(f *testing.F) {
	f.Add(`collect2 "-dynamic-linker" "/lib64/ld.so" a.o` + "\n")
	f.Add("ld --dynamic-linker=/lib/ld.so -dynamic-linker")
	f.Fuzz(func(t *testing.T, output string) {
		found, err := parseDynamicLinker(&interp.Interp{}, interp.Args{Pos: []interp.Value{interp.Str(output)}})
		if err != nil {
			t.Fatal(err)
		}
		loader, isFound := found.(interp.Str)
		if isFound && (loader == "" || strings.ContainsAny(string(loader), "\" \n")) {
			t.Errorf("the loader is %q", loader)
		}
	})
}
