package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"rcache/internal/disk"
)

func hasSpack() bool { return os.Getenv("SPACK_ROOT") != "" }

// rcache and spack run those programs with the scope in $SCOPE.
const rcache = `"$RCACHE" --offline -C "$SCOPE" `
const spack = `SPACK_USER_CACHE_PATH="$SCOPE/cache" SPACK_GNUPGHOME="$SCOPE/gpg" "$SPACK_ROOT/bin/spack" -C "$SCOPE" `

// spackScope writes what every scope needs. Settings are JSON, which is YAML too.
const spackScope = `mkdir -p "$SCOPE" && echo '{"bootstrap": {"sources:": []}}' > "$SCOPE/bootstrap.yaml" &&
	echo '{"mirrors:": {}}' > "$SCOPE/mirrors.yaml"`

// treeRecipe installs a tree as it is, so that Spack has it to push.
const treeRecipe = `import os, pathlib, shutil
from spack.package import *

class Tree(PackageBase):
    build_system("generic")
    default_buildsystem = "generic"
    has_code = False
    version("1")

    def install(self, spec, prefix):
        shutil.copytree(os.environ["TREE"], prefix, symlinks=True, dirs_exist_ok=True)
        for path in pathlib.Path(prefix).glob("` + pathsFolder + `/*"):
            path.write_bytes(path.read_bytes().replace(os.environ["TREE"].encode(), prefix.encode()))
`

// benchScope returns the commands that make a scope for the recipes of writeRecipe,
// and a locked environment with one root.
func benchScope(root string) []string {
	return []string{
		spackScope,
		`cd "$SCOPE" && mkdir env &&
			echo '{"repo": {"namespace": "bench", "api": "v2.2"}}' > spack_repo/bench/repo.yaml &&
			echo '{"repos:": {"bench": "spack_repo/bench"}}' > repos.yaml &&
			echo '{"config": {"source_cache": "'"$SCOPE"'/sources",' \
				'"install_tree": {"root": "$user_cache_path/opt"}}}' > config.yaml &&
		echo '{"spack": {"specs": ["` + root + `"], "view": false}}' > env/spack.yaml`,
		rcache + `-e "$SCOPE/env" resolve --fresh`, // Spack itself would want a compiler
	}
}

const spackInEnvironment = spack + `-e "$SCOPE/env" `

// spackFillsItsCache installs the environment, and pushes it to the mirror "pushed".
var spackFillsItsCache = []string{
	spack + `gpg create bench bench@example.org`,
	spack + `gpg export "$WORK/spack.pub" && "$RCACHE" key trust "$WORK/spack.pub"`,
	spackInEnvironment + `install`,
	spackInEnvironment + `buildcache push --update-index "$WORK/spack-cache" &&
		echo '{"mirrors:": {"pushed": "../spack-cache"}}' > "$SCOPE/mirrors.yaml"`,
}

// spackTreeContenders returns Spack's signed push and install, and rcache's in Spack's format.
func spackTreeContenders(push, install *contender) []*contender {
	theirPush := &contender{
		name:     "spack buildcache push",
		command:  spackInEnvironment + `buildcache push "$OUT"`,
		baseline: push,
		slow:     true,
	}
	theirInstall := &contender{
		name:     "spack install --cache-only",
		command:  spackInEnvironment + `-c "config:install_tree:root:$OUT" install --cache-only`,
		baseline: install,
		slow:     true,
	}
	return []*contender{
		theirPush,
		{
			name:     "rcache push, Spack's format",
			command:  `exec "$RCACHE" push --format spack --spack-store "$SCOPE/cache/opt" --cache "$OUT"`,
			baseline: theirPush,
		},
		theirInstall,
		{
			name:     "rcache install, Spack's format",
			command:  installTree + `"$WORK/spack-cache"`,
			baseline: theirInstall,
		},
	}
}

// enterRecipes returns the contenders that load the public recipes, and resolve specs under a packages.yaml.
// In place of a spec there may be the folder of an environment, which only rcache resolves.
func (b *bench) enterRecipes(ctx context.Context, specs []string) ([]*contender, error) {
	if os.Getenv("SPACK_PACKAGES") == "" {
		return nil, errors.New("set SPACK_PACKAGES to a checkout of Spack's recipes")
	}
	setUp := spackScope + ` && cp "$PACKAGES" "$SCOPE/packages.yaml" &&
		ln -s "$SPACK_PACKAGES/repos/spack_repo" "$SCOPE" &&
		echo '{"repos:": {"builtin": "spack_repo/builtin"}}' > "$SCOPE/repos.yaml"`
	if _, err := b.shell(ctx, setUp, "PACKAGES="+b.packages); err != nil {
		return nil, err
	}
	var all []*contender
	pair := func(name, ours, theirs string) {
		baseline := &contender{name: "rcache " + name, command: ours}
		all = append(all, baseline)
		if hasSpack() {
			all = append(all, &contender{name: "spack " + name, command: theirs, baseline: baseline, slow: true})
		}
	}
	// The first pair leaves both indexes warm for the others.
	pair("cold load", `rm -rf "$RCACHE_HOME/index" && `+rcache+`repo search --tag rocm`, spack+`providers mpi`)
	pair("info papi", rcache+`info papi`, spack+`info papi`)
	all = append(all, &contender{name: "rcache external find", command: rcache + `external find --dry-run cmake perl`})
	for i, spec := range specs {
		variable := "SPEC" + strconv.Itoa(i)
		b.env = append(b.env, variable+"="+spec)
		if disk.Exists(filepath.Join(spec, "spack.yaml")) {
			const resolve = `mkdir "$OUT" && cp "$%s/spack.yaml" "$OUT" && %s resolve -e "$OUT"`
			all = append(all, &contender{name: "rcache " + spec, command: fmt.Sprintf(resolve, variable, rcache)})
			continue
		}
		ours := fmt.Sprintf(`%s resolve --fresh "$%s"`, rcache, variable)
		theirs := fmt.Sprintf(`%s spec --fresh "$%s"`, spack, variable)
		pair(spec, ours, theirs)
	}
	return all, nil
}
