package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"rcache/buildcache/runenv"
	"rcache/internal/testenv"
)

// newStackUser has built some packages of testdata/stack into the folder "cache".
func newStackUser(t *testing.T, dir, specs string) bulkUser {
	u := bulkUser{T: t, dir: dir}
	u.env = append(testenv.Home(t, dir), "STACK="+filepath.Join(testenv.Root(t), "testdata", "stack"))
	u.must(`rcache key create; rcache build --offline --repo "$STACK" --cache cache ` + specs)
	return u
}

func TestEveryShellGetsValuesAsText(t *testing.T) {
	t.Parallel()
	u := newStackUser(t, t.TempDir(), "app odd")
	root := filepath.Join(u.dir, `it's  "$HOME" [exit] {a,b} !x ;é`)
	u.env = append(u.env, "ROOT="+root, "LC_ALL=C.UTF-8")
	u.must(`rcache install --cache cache --root "$ROOT" app odd
		echo 'modules: {default: {arch_folder: false, roots: {tcl: tcl, lmod: lmod}}}' > modules.yaml
		rcache module refresh -C . --root "$ROOT"`)
	prefix := func(name string) string { return strings.TrimSpace(u.must(`rcache location --root "$ROOT" ` + name)) }
	want := runenv.Env{
		"ODD":      "it's  \"$HOME\" `id` $(id) [exit] ]] {a,b} } \\n \\' * ~ !! ; # é \\",
		"ODD_HOME": prefix("odd"), "ODD_FLAGS": "-O2", "SOURCED": "an argument", "SOURCED_PATH": "/sourced",
		"BASE_HOME": prefix("base"), "BASE_PLUGINS": prefix("mid") + "/lib64",
		"MANPATH": prefix("base") + "/share/man:",
	}
	const load, unload = `rcache load --root "$ROOT" app odd `, "rcache unload "
	for name, c := range map[string]struct{ shell, needs, modulePath, load, unload string }{
		"sh":   {"sh", "", "", `eval "$(` + load + `--sh)"`, `eval "$(` + unload + `--sh)"`},
		"bash": {"bash", "", "", `eval "$(` + load + `--sh)"`, `eval "$(` + unload + `--sh)"`},
		"tcsh": {
			"tcsh", "", "", load + "--csh > $OUT\neval \"`cat $OUT`\"", "eval \"`" + unload + "--csh`\"",
		},
		"tcsh by source": {"tcsh", "", "", load + "--csh > $OUT\nsource $OUT", unload + "--csh > $OUT\nsource $OUT"},
		"fish":           {"fish", "", "", load + "--fish | source", unload + "--fish | source"},
		"Modules": {
			"bash", "modulecmd", "tcl",
			`eval "$(modulecmd bash load app odd)"`, `eval "$(modulecmd bash unload app odd)"`,
		},
		"Lmod": {"bash", "lmod", "lmod/Core", `eval "$(lmod bash load app odd)"`, `eval "$(lmod bash unload app odd)"`},
	} {
		t.Run(name, func(t *testing.T) {
			if c.needs != "" {
				testenv.Program(t, c.needs)
			}
			dir := t.TempDir()
			steps := []string{"env -0 > before", c.load, "env -0 > loaded", "app", c.unload, "env -0 > after"}
			script := strings.Join(steps, "\n") + "\n"
			if err := os.WriteFile(filepath.Join(dir, "script"), []byte(script), 0o666); err != nil {
				t.Fatal(err)
			}
			cmd := exec.CommandContext(t.Context(), testenv.Program(t, c.shell), "script")
			cmd.Dir = dir
			cmd.Env = slices.Concat(u.env, []string{"OUT=out", "MODULEPATH=" + filepath.Join(u.dir, c.modulePath)})
			if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "app\nbase 2.0\n") {
				t.Fatalf("%v\n%s", err, out)
			}
			read := func(file string) runenv.Env {
				data, _ := os.ReadFile(filepath.Join(dir, file))
				return runenv.Parse(strings.Split(string(data), "\x00"))
			}
			before, loaded, after := read("before"), read("loaded"), read("after")
			loaded["MANPATH"] = strings.Replace(loaded["MANPATH"], "::", ":", 1) // as Lmod spells an empty element
			for name := range want {
				if loaded[name] != want[name] || after[name] != before[name] {
					t.Errorf("%s is %q, and then %q; want %q, and then %q",
						name, loaded[name], after[name], want[name], before[name])
				}
			}
			folders := func(path string) []string { return runenv.Unique(filepath.SplitList(path)) }
			if !slices.Equal(folders(after["PATH"]), folders(before["PATH"])) {
				t.Errorf("PATH ends as %q", after["PATH"])
			}
		})
	}
	t.Run("Lmod refuses Tcl that it would misread", func(t *testing.T) {
		testenv.Program(t, "lmod")
		out, _ := u.shell("MODULEPATH=$PWD/tcl lmod bash load odd").CombinedOutput()
		if !strings.Contains(string(out), "Lmod misreads") {
			t.Errorf("got:\n%s", out)
		}
	})
}
