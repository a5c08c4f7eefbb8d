package host

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"rcache/internal/resolve"
)

func TestOperatingSystemsAreSpelledAsInSpack(t *testing.T) {
	for release, want := range map[string]string{
		"NAME=\"Debian\"\nVERSION_ID=\"12\"\nID=debian\n": "debian12",
		"ID=ubuntu\nVERSION_ID=\"24.04\"\n":               "ubuntu24.04",
		"ID=\"rocky\"\nID_LIKE=rhel\nVERSION_ID=9.4\n":    "rocky9",
		"ID=opensuse-leap\nVERSION_ID=15.6\n":             "opensuse15",
		"":                                                "unknown",
	} {
		if got := osName(release); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// onPath makes PATH hold only programs that print the given texts, and returns a function that shows externals.
func onPath(t *testing.T, programs map[string]string) func([]resolve.External) string {
	t.Helper()
	prefix := t.TempDir()
	bin := filepath.Join(prefix, "bin")
	if err := os.Mkdir(bin, 0o755); err != nil {
		t.Fatal(err)
	}
	for name, text := range programs {
		if err := os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\necho '"+text+"'\n"), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", "/absent:"+bin)
	return func(externals []resolve.External) string {
		var text string
		for _, e := range externals {
			text += fmt.Sprintln(e.Spec, e.Location.Prefix, e.Location.Attributes)
		}
		return strings.ReplaceAll(text, prefix, "P")
	}
}

func TestCompilersAreFoundWithTheirPartners(t *testing.T) {
	show := onPath(t, map[string]string{
		"gcc": "12.2.0", "g++": "", "gcc-12": "12.2.0", "gcc-13": "13.1.0", "gfortran-13": "",
		"gcc-ar": "2.40", "gcc-9": "broken", "clang-19": "19.1.4",
	})
	const want = `gcc@=12.2.0 languages:='c,c++' P map[compilers:map[c:P/bin/gcc cxx:P/bin/g++]]
gcc@=13.1.0 languages:=c,fortran P map[compilers:map[c:P/bin/gcc-13 fortran:P/bin/gfortran-13]]
llvm@=19.1.4+clang~flang P map[compilers:map[c:P/bin/clang-19]]
`
	if got := show(Compilers(t.Context())); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestToolsAreFoundByPackageName(t *testing.T) {
	show := onPath(t, map[string]string{
		"make": "GNU Make 4.3", "m4": "m4 (GNU M4) 1.4.19",
		"perl": "This is perl 5, version 36, subversion 0 (v5.36.0)", "mute": "",
	})
	wants := map[string]string{
		"gmake": "gmake@=4.3", "m4": "m4@=1.4.19", "perl": "perl@=5.36.0", "mute": "", "absent": "",
	}
	for name, want := range wants {
		if got := strings.TrimSuffix(show(Tool(t.Context(), name)), " P map[]\n"); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestLibcAgreesWithGetconf(t *testing.T) {
	want, err := exec.Command("getconf", "GNU_LIBC_VERSION").Output()
	if err != nil {
		t.Skip("this system does not have glibc")
	}
	libc := Libc(t.Context())
	if libc == nil || strings.Replace(libc.Spec.String(), "@=", " ", 1)+"\n" != string(want) {
		t.Errorf("got %v, want %s", libc, want)
	}
}
