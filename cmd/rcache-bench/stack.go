package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"time"

	"rcache/internal/testenv"
)

// smallRecipe installs a program, and twenty small files that name their prefix.
const smallRecipe = `import shutil
from spack.package import *

class %s(PackageBase):
    build_system("generic")
    default_buildsystem = "generic"
    has_code = False
    version("1")
%s
    def install(self, spec, prefix):
        mkdirp(prefix.bin, prefix.share.join(self.name))
        shutil.copy("/bin/true", prefix.bin.join(self.name))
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
		if err := b.writeRecipe(name, fmt.Sprintf(smallRecipe, strings.ToUpper(name[:1])+name[1:], &directives)); err != nil {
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
		theirInstall     = env + `-c "config:install_tree:root:$OUT" install --cache-only`
	)
	tasks := []task{
		{name: "--help", ours: `--help`, theirs: `--help`},
		{name: "resolve", ours: `resolve --fresh top`},
		{name: "build", ours: `build --key "$WORK/key" --cache "$OUT" ` + env, prepare: `rm -rf "$RCACHE_HOME/build"`,
			theirs: env + `-c "config:install_tree:root:$OUT" install --no-cache`},
		{name: "build, nothing to do", ours: `build ` + cache + env, theirs: env + `install`},
		{name: "ci plan", ours: `ci plan ` + cache + env},
		{name: "install", ours: install + `"$WORK/cache"`, theirs: theirInstall},
		{name: "install, HTTP at 50 ms", ours: install + `"$DISTANT/cache"`, theirs: `-C "$WORK/distant" ` + theirInstall,
			prepare: `mkdir -p "$WORK/distant" && echo "mirrors:: {distant: '$DISTANT/spack-cache'}" > "$WORK/distant/mirrors.yaml"`},
		{name: "install, nothing to do", ours: `install ` + tree + cache + env, theirs: env + `install --cache-only`},
		{name: "install from a bundle", ours: install + `"$WORK/bundle"`},
		{name: "list", ours: `list ` + cache, theirs: `buildcache list --allarch`},
		{name: "copy", ours: `copy "$WORK/cache" "$OUT"`, theirs: env + `buildcache sync "$WORK/spack-cache" "$OUT"`},
		{name: "bundle create", ours: `bundle create -o "$OUT" ` + cache + env},
		{name: "verify a cache", ours: `verify "$WORK/cache"`},
		{name: "prune", ours: `prune "$OUT" --keep "$SCOPE/env/spack.lock"`, prepare: copyOfCache, theirs: `buildcache prune pushed`},
		{name: "sign", ours: `sign --all --key "$WORK/key" --cache "$OUT"`, prepare: copyOfCache},
		{name: "sbom", ours: `sbom ` + cache + env},
		{name: "find", ours: `find ` + tree, theirs: `find`},
		{name: "location", ours: `location top ` + tree, theirs: `location -i top`},
		{name: "load", ours: `load --sh top ` + tree, theirs: `load --sh top`},
		{name: "view", ours: `view "$OUT/view" top ` + tree, prepare: `mkdir "$OUT"`, theirs: `view symlink "$OUT/view" top`},
		{name: "module refresh", ours: `module tcl refresh ` + tree, prepare: `rm -rf "$SCOPE/modules"`, theirs: `module tcl refresh -y`},
		{name: "verify a tree", ours: `verify ` + tree, theirs: `verify manifest -a`},
		{name: "uninstall", ours: `uninstall --dependents p1 --root "$OUT"`, prepare: installed},
	}
	if b.minio != nil {
		tasks = append(tasks,
			task{name: "copy to S3", ours: `copy "$WORK/cache" "s3://$BUCKET/$LAP"`},
			task{name: "install, S3", ours: install + `"s3://$BUCKET/kept"`})
	}
	if hasSpack() {
		tasks = append(tasks,
			task{name: "push Spack's tree", ours: `push --spack-store "$SCOPE/cache/opt" --cache "$OUT"`, theirs: env + `buildcache push "$OUT"`},
			task{name: "push Spack's tree in its format", ours: `push --format spack --spack-store "$SCOPE/cache/opt" --cache "$OUT"`, theirs: env + `buildcache push --update-index "$OUT"`},
			task{name: "install from Spack's cache", ours: install + `"$WORK/spack-cache"`, theirs: theirInstall})
	}
	return tasks
}

// compareStack times each command on a stack of small packages.
func (b *bench) compareStack(ctx context.Context) error {
	if err := b.writeStack(); err != nil {
		return err
	}
	const rcache = `"$RCACHE" --offline -C "$SCOPE" `
	setUp := append(benchScope("top"),
		`echo '{"modules": {"default": {"roots": {"tcl": "'"$SCOPE"'/modules"}}}}' > "$SCOPE/modules.yaml"`,
		rcache+`key create -o "$WORK/key"`,
		rcache+`build -e "$SCOPE/env" --cache "$WORK/cache"`,
		rcache+`install -e "$SCOPE/env" --cache "$WORK/cache" --root "$WORK/root"`,
		rcache+`bundle create -e "$SCOPE/env" --cache "$WORK/cache" -o "$WORK/bundle"`)
	if b.minio != nil {
		setUp = append(setUp, rcache+`copy "$WORK/cache" "s3://$BUCKET/kept"`)
	}
	if hasSpack() {
		setUp = append(setUp, spackFillsItsCache...)
	}
	if err := b.setUp(ctx, setUp); err != nil {
		return err
	}

	near := httptest.NewServer(http.FileServer(http.Dir(b.work())))
	defer near.Close()
	distant := testenv.NewProxy(near.URL, testenv.Faults{Delay: 50 * time.Millisecond})
	defer distant.Stop()

	var all []*contender
	for _, t := range b.stackTasks() {
		ours := &contender{name: "rcache " + t.name, command: "exec " + rcache + t.ours, prepare: t.prepare}
		if all = append(all, ours); t.theirs != "" && hasSpack() {
			all = append(all, &contender{name: "spack " + t.name, command: spack + t.theirs, prepare: t.prepare, baseline: ours, slow: true})
		}
	}
	fmt.Printf("\n%d small packages\n", b.stack)
	return b.race(ctx, all, []string{"DISTANT=" + distant.URL})
}
