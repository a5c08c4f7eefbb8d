package host

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"rcache/internal/testenv"
)

func FuzzOSReleaseReadsAlikeWithCRLF(f *testing.F) {
	f.Add("NAME=\"A Linux\"\nID='opensuse-leap'\nVERSION_ID=\"15.6\"\n")
	f.Add("ID=ubuntu\nVERSION_ID=24.04")
	f.Fuzz(func(t *testing.T, text string) {
		name := osName(text)
		// A hyphen parts the OS from the platform and the target.
		if strings.ContainsAny(name, "- \n") {
			t.Errorf("the OS is %q", name)
		}
		if other := osName(strings.ReplaceAll(text, "\n", "\r\n")); other != name {
			t.Errorf("the OS is %q, but with CRLF %q", name, other)
		}
	})
}

func FuzzLoaderConfigNamesAbsoluteFolders(f *testing.F) {
	f.Add("# a comment\n/opt/lib /usr/local/lib # another\nhwcap 0 a\n")
	f.Add("include m*.conf\nrelative\n")
	dir := f.TempDir()
	testenv.Must(0, os.WriteFile(dir+"/more.conf", []byte("/more\ninclude more.conf\n"), 0o600))
	read := func(text string) []string {
		testenv.Must(0, os.WriteFile(dir+"/ld.so.conf", []byte(text), 0o600))
		return loaderConfig(dir+"/ld.so.conf", 0)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "include") && (strings.Contains(text, "/") || strings.Contains(text, "..")) {
			t.Skip("it might name files elsewhere")
		}
		folders := read(text)
		for _, folder := range folders {
			if !filepath.IsAbs(folder) || strings.ContainsAny(folder, "# \r\n") {
				t.Errorf("it names %q", folder)
			}
		}
		if other := read(strings.ReplaceAll(text, "\n", "\r\n")); !slices.Equal(other, folders) {
			t.Errorf("it names %q, but with CRLF %q", folders, other)
		}
	})
}
