package phases_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"

	"rcache/internal/testenv"
)

type recordedBuild struct {
	Spec      string
	Externals []string
	Args      []string
	Env       map[string]string
}

func write(t *testing.T, file, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

// externalsIn writes a configuration in which each external sits in a folder of dir under its name.
func externalsIn(t *testing.T, dir string, externals []string) {
	t.Helper()
	config := "packages:\n"
	for _, external := range externals {
		name, _, _ := strings.Cut(external, "@")
		const entry = "  %s:\n    buildable: false\n    externals: [{spec: %q, prefix: %q}]\n"
		config += fmt.Sprintf(entry, name, external, filepath.Join(dir, name))
	}
	write(t, filepath.Join(dir, "packages.yaml"), config)
	write(t, filepath.Join(dir, "config.yaml"), "config: {deprecated: true}\n")
	write(t, filepath.Join(dir, "elfutils/include/libelf.h"), "")
}

func TestRealRecipesGiveTheArgumentsAndVariablesThatSpackGets(t *testing.T) {
	recorded, err := os.ReadFile(testenv.Shared(t, "oracle", "seed-builds.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	testenv.Program(t, "gfortran")
	for line := range strings.Lines(string(recorded)) {
		dir := t.TempDir()
		var want, got recordedBuild
		if err := json.Unmarshal([]byte(strings.ReplaceAll(line, "$EXT", dir)), &want); err != nil {
			t.Fatal(err)
		}
		t.Run(want.Spec, func(t *testing.T) {
			externalsIn(t, dir, want.Externals)
			cmd := exec.CommandContext(t.Context(), testenv.Binary(t), "build-env", "--json", "--offline", "-C", dir,
				"--repo", testenv.Shared(t, "seeds"), "--repo", "testdata/standins", want.Spec)
			cmd.Env, cmd.Stderr = append(testenv.Home(t, dir), "TMPDIR="+dir), t.Output()
			out, err := cmd.Output()
			if err != nil {
				t.Fatal(err)
			}
			if err := json.Unmarshal(out, &got); err != nil {
				t.Fatal(err)
			}
			if !slices.Equal(got.Args, want.Args) {
				t.Errorf("arguments are\n%q\nwant\n%q", got.Args, want.Args)
			}
			for name, value := range want.Env {
				if got.Env[name] != value {
					t.Errorf("%s is %q, want %q", name, got.Env[name], value)
				}
			}
		})
	}
}
