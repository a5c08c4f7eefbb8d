package install

import (
	"path/filepath"
	"strings"
	"testing"
)

func FuzzAnExternalHasANameAndAPrefixFitForAnRPATH(f *testing.F) {
	f.Add("mpi=/opt/mpich")
	f.Add("mpi=./a=b/../c=d/")
	f.Add("=/opt")
	f.Add("mpi")
	f.Add("mpi=/opt/a:/opt/b")
	f.Add("mpi=/opt/$ORIGIN\n")
	f.Fuzz(func(t *testing.T, flag string) {
		name, prefix, err := parseExternal(flag)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "--external ") {
				t.Errorf("the error does not name the flag: %v", err)
			}
			return
		}
		if name == "" || !strings.HasPrefix(flag, name+"=") {
			t.Errorf("the name is %q", name)
		}
		isPlain := !strings.ContainsAny(prefix, ":\n\x00") && !strings.Contains(prefix, "$ORIGIN")
		if !isPlain || !filepath.IsAbs(prefix) || prefix != filepath.Clean(prefix) {
			t.Errorf("the prefix is %q", prefix)
		}
		nameAgain, prefixAgain, err := parseExternal(name + "=" + prefix)
		if err != nil || nameAgain != name || prefixAgain != prefix {
			t.Errorf("%q and %q come back as %q and %q, %v", name, prefix, nameAgain, prefixAgain, err)
		}
	})
}
