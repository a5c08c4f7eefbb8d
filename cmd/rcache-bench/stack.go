package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"time"

	"rcache/internal/testenv"
)

// smallRecipe installs its source, a program, and twenty small files that name their prefix.
const smallRecipe = `import shutil
from spack.package import *

class %s(PackageBase):
    build_system("generic")
    default_buildsystem = "generic"
    version("1", url=%q, sha256="%x", expand=False)
%s
    def install(self, spec, prefix):
        mkdirp(prefix.bin, prefix.share.join(self.name))
        shutil.copy("/bin/true", prefix.bin.join(self.name))
        shutil.copy(self.stage.archive_file, prefix.share.join(self.name))
        for i in range(20):
            with open(prefix.share.join(self.name).join(str(i)), "w") as file:
                file.write(f"{prefix}\n" + "".join(f"{self.name} {i * j}\n" for j in range(300)))
`

// writeStack writes recipes for p1 and up, and for "top", which needs them all.
func (b *bench) writeStack() error {
	for i := 1; i <= b.stack; i++ {
		name, needs := fmt.Sprintf("p%d", i), []int{i / 2, i / 3}
		if i == b.stack {
			name, needs = "top", nil
			for j := i / 2; j < i; j++ {
				needs = append(needs, j)
			}
		}
		var directives strings.Builder
		for _, j := range needs {
			if j > 0 {
				fmt.Fprintf(&directives, "    depends_on(\"p%d\", type=(\"link\", \"run\"))\n", j)
			}
		}
		source := filepath.Join(b.work(), name+"-1.txt")
		content := bytes.Repeat([]byte(name+"\n"), 1000)
		if err := os.WriteFile(source, content, 0o666); err != nil {
			return err
		}
		class := strings.ToUpper(name[:1]) + name[1:]
		recipe := fmt.Sprintf(smallRecipe, class, "file://"+source, sha256.Sum256(content), &directives)
		if err := b.writeRecipe(name, recipe); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) writeRecipe(name, text string) error {
	dir := filepath.Join(b.work(), "scope", "spack_repo", "bench", "packages", name)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "package.py"), []byte(text), 0o666)
}

// A task is one job as rcache and Spack do it. Spack has no command for some.
type task struct{ name, ours, theirs, prepare string }

// stackTasks work on a cache in $WORK/cache, on Spack's in $WORK/spack-cache, and on a tree of each.
func (b *bench) stackTasks() []task {
	const (
		env, cache, tree = `-e "$SCOPE/env" `, `--cache "$WORK/cache" `, `--root "$WORK/root" `
		install          = `install --root "$OUT" ` + env + `--cache `
		copyOfCache      = `cp -a "$WORK/cache" "$OUT"`
		installed        = `"$RCACHE" ` + install + `"$WORK/cache"`
		distant          = `mkdir -p "$WORK/distant" &&
			echo "mirrors:: {distant: '$DISTANT/$KIND'}" > "$WORK/distant/mirrors.yaml"`
		theirInstall = env + `-c "config:install_tree:root:$OUT" install --cache-only`
	)
	tasks := []task{
		{name: "--help", ours: `--help`, theirs: `--help`},
		{name: "info", ours: `info top`, theirs: `info top`},
		{name: "repo list", ours: `repo list`, theirs: `repo list`},
		{name: "repo search", ours: `repo search p1`, theirs: `list p1`},
		{name: "resolve", ours: `resolve --fresh top`},
		{name: "diff", ours: `diff "$SCOPE/env" "$SCOPE/env"`},
		{
			name:    "mirror create at 50 ms",
			ours:    `mirror create -d "$OUT" --mirror "$DISTANT/mirror" ` + env,
			theirs:  `-C "$WORK/distant" ` + env + `mirror create -a -d "$OUT"`,
			prepare: `KIND=mirror && ` + distant + ` && rm -rf "$SCOPE/sources"`,
		},
		{
			name:   "mirror create, nothing to do",
			ours:   `mirror create -d "$WORK/mirror" ` + env,
			theirs: env + `mirror create -a -d "$WORK/mirror"`,
		},
		{name: "mirror verify", ours: `mirror verify "$WORK/mirror" ` + env},
		{name: "build-env", ours: `build-env top ` + cache + env, theirs: env + `build-env top`},
		{
			name:    "build",
			ours:    `build --mirror "$WORK/mirror" --key "$WORK/key" --cache "$OUT" ` + env,
			prepare: `rm -rf "$RCACHE_HOME/build"`,
			theirs:  env + `-c "config:install_tree:root:$OUT" install --no-cache`,
		},
		{
			name: "build after a harmless edit", // of the package that all others need
			ours: `build --fresh top --repo "$EDITED" --mirror "$WORK/mirror" --key "$WORK/key" --cache "$OUT"`,
			prepare: copyOfCache + ` && rm -rf "$RCACHE_HOME/build" && mkdir -p "$EDITED" &&
				cp -aT "$SCOPE/spack_repo/bench" "$EDITED" &&
				echo '        print("done")' >> "$EDITED/packages/p1/package.py"`,
		},
		{name: "build, nothing to do", ours: `build ` + cache + env, theirs: env + `install`},
		{name: "ci plan", ours: `ci plan ` + cache + env},
		{
			name:    "ci generate",
			ours:    `ci generate --engine gitlab --key env://KEY --cache "$OUT" ` + env,
			prepare: `mkdir "$OUT"`,
		},
		{name: "install", ours: install + `"$WORK/cache"`, theirs: theirInstall},
		{
			name:    "install, HTTP at 50 ms",
			ours:    install + `"$DISTANT/cache"`,
			theirs:  `-C "$WORK/distant" ` + theirInstall,
			prepare: `KIND=spack-cache && ` + distant,
		},
		{name: "install, HTTP", ours: install + `"$SERVED"`},
		{name: "install, nothing to do", ours: `install ` + tree + cache + env, theirs: env + `install --cache-only`},
		{name: "install from a bundle", ours: install + `"$WORK/bundle"`},
		{name: "list", ours: `list ` + cache, theirs: `buildcache list --allarch`},
		{name: "copy", ours: `copy "$WORK/cache" "$OUT"`, theirs: env + `buildcache sync "$WORK/spack-cache" "$OUT"`},
		{name: "bundle create", ours: `bundle create -o "$OUT" ` + cache + env},
		{name: "bundle extract", ours: `bundle extract "$WORK/bundle" "$OUT"`},
		{name: "verify a cache", ours: `verify "$WORK/cache"`},
		{
			name:    "prune",
			ours:    `prune "$OUT" --keep "$SCOPE/env/spack.lock"`,
			prepare: copyOfCache,
			theirs:  `buildcache prune pushed`,
		},
		{name: "sign", ours: `sign --all --key "$WORK/key" --cache "$OUT"`, prepare: copyOfCache},
		{name: "yank", ours: `yank p1 --cache "$OUT"`, prepare: copyOfCache},
		{name: "signature list", ours: `signature list ` + cache},
		{name: "provenance", ours: `provenance ` + cache + env},
		{name: "key list", ours: `key list`, theirs: `gpg list`},
		{name: "sbom", ours: `sbom ` + cache + env},
		{name: "find", ours: `find ` + tree, theirs: `find`},
		{name: "location", ours: `location top ` + tree, theirs: `location -i top`},
		{name: "load", ours: `load --sh top ` + tree, theirs: `load --sh top`},
		{name: "run and unload", ours: `run top ` + tree + `-- "$RCACHE" unload --sh top ` + tree},
		{name: "run", ours: `run top ` + tree + `-- true`},
		{name: "libraries", ours: `libraries top ` + tree},
		{name: "mark", ours: `mark --explicit top ` + tree, theirs: `mark -e top`},
		{
			name:    "view",
			ours:    `view "$OUT/view" top ` + tree,
			prepare: `mkdir "$OUT"`,
			theirs:  `view symlink "$OUT/view" top`,
		},
		{
			name:    "module refresh",
			ours:    `module tcl refresh ` + tree,
			prepare: `rm -rf "$SCOPE/modules"`,
			theirs:  `module tcl refresh -y`,
		},
		{name: "verify a tree", ours: `verify ` + tree, theirs: `verify manifest -a`},
		{name: "uninstall", ours: `uninstall --dependents p1 --root "$OUT"`, prepare: installed},
		{name: "gc", ours: `gc --root "$OUT"`, prepare: installed + ` && "$RCACHE" mark --implicit top --root "$OUT"`},
		{name: "clean", ours: `clean ` + tree},
		{name: "site export", ours: `site export`},
	}
	for _, to := range b.backends {
		tasks = append(tasks,
			task{name: "copy, " + to.name, ours: `copy "$WORK/cache" ` + to.url + `/laps/$LAP`},
			task{name: "install, " + to.name, ours: install + to.url + "/kept"},
			task{name: "list, " + to.name, ours: `list --cache ` + to.url + "/kept"},
			task{name: "build, nothing to do, " + to.name, ours: `build --cache ` + to.url + "/kept " + env})
	}
	if hasSpack() {
		tasks = append(tasks,
			task{
				name:   "push Spack's tree",
				ours:   `push --spack-store "$SCOPE/cache/opt" --cache "$OUT"`,
				theirs: env + `buildcache push "$OUT"`,
			},
			task{
				name:   "push Spack's tree in its format",
				ours:   `push --format spack --spack-store "$SCOPE/cache/opt" --cache "$OUT"`,
				theirs: env + `buildcache push --update-index "$OUT"`,
			},
			task{name: "install from Spack's cache", ours: install + `"$WORK/spack-cache"`, theirs: theirInstall})
	}
	return tasks
}

// enterStack builds a stack of small packages, and returns a contender for each command.
func (b *bench) enterStack(ctx context.Context) ([]*contender, error) {
	if err := b.writeStack(); err != nil {
		return nil, err
	}
	const rcache = `"$RCACHE" --offline -C "$SCOPE" `
	setUp := append(benchScope("top"),
		`echo '{"modules": {"default": {"roots": {"tcl": "'"$SCOPE"'/modules"}}}}' > "$SCOPE/modules.yaml"`,
		rcache+`key create -o "$WORK/key"`,
		`"$RCACHE" -C "$SCOPE" mirror create -e "$SCOPE/env" -d "$WORK/mirror"`,
		rcache+`build -e "$SCOPE/env" --mirror "$WORK/mirror" --cache "$WORK/cache"`,
		rcache+`install -e "$SCOPE/env" --cache "$WORK/cache" --root "$WORK/root"`,
		rcache+`bundle create -e "$SCOPE/env" --cache "$WORK/cache" -o "$WORK/bundle"`)
	for _, to := range b.backends {
		setUp = append(setUp, rcache+`copy "$WORK/cache" `+to.url+"/kept")
	}
	if hasSpack() {
		setUp = append(setUp, spackFillsItsCache...)
	}
	if err := b.setUp(ctx, setUp); err != nil {
		return nil, err
	}

	near := httptest.NewServer(http.FileServer(http.Dir(b.work())))
	distant := testenv.NewProxy(near.URL, testenv.Faults{Delay: 50 * time.Millisecond})
	b.stops = append(b.stops, near.Close, distant.Stop)
	b.env = append(b.env, "DISTANT="+distant.URL, "EDITED="+filepath.Join(b.work(), "spack_repo", "bench"))

	var all []*contender
	for _, t := range b.stackTasks() {
		ours := &contender{name: "rcache " + t.name, command: "exec " + rcache + t.ours, prepare: t.prepare}
		all = append(all, ours)
		if t.theirs != "" && hasSpack() {
			all = append(all, &contender{
				name:     "spack " + t.name,
				command:  spack + t.theirs,
				prepare:  t.prepare,
				baseline: ours,
				slow:     true,
			})
		}
	}
	return all, nil
}
