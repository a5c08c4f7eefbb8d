package steady_test

import (
	"os"
	"path/filepath"
	"testing"
)

func TestThePromptOfAVirtualEnvironmentLosesTheHash(t *testing.T) {
	const script = "VIRTUAL_ENV=" + onePrefix + "\nPS1=\"(app-1-aaaaaaaa) $PS1\"\n"
	const renamed = "VIRTUAL_ENV=" + onePrefix + "\nPS1=\"(app-1) $PS1\"\n"
	for marker, want := range map[string]string{"pyvenv.cfg": renamed, "other.cfg": script} {
		p := install(t, onePrefix)
		p.dir = filepath.Join(p.dir, filepath.Base(onePrefix))
		p.write(marker, nil)
		p.write("bin/activate", []byte(script))
		p.write("bin/program", []byte(script))
		p.steady()
		if got := string(p.read("bin/activate")); got != want {
			t.Errorf("beside %s, activate is %q, want %q", marker, got, want)
		}
		if got := string(p.read("bin/program")); got != script {
			t.Errorf("beside %s, another script became %q", marker, got)
		}
		if info, err := os.Stat(p.path("bin/activate")); err != nil || info.Mode().Perm() != 0o444 {
			t.Errorf("beside %s, activate has lost its mode: %v, %v", marker, info, err)
		}
	}
}
