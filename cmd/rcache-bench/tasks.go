package main

import "slices"

const (
	env, cache, root = `-e "$SCOPE/env" `, `--cache "$WORK/cache" `, `--root "$WORK/root" `
	copyOfCache      = `cp -a "$WORK/cache" "$OUT"`
	building         = `--mirror "$WORK/mirror" --key "$WORK/key" `
)

// A task is one job as rcache and Spack do it. Spack has no command for some.
type task struct{ name, ours, theirs, prepare, undo string }

// stackTasks work on a cache in $WORK/cache, on Spack's in $WORK/spack-cache, and on a tree of each.
func (b *bench) stackTasks() []task {
	const (
		install   = `install --root "$OUT" ` + env + `--cache `
		installed = `"$RCACHE" ` + install + `"$WORK/cache"`
		distant   = `mkdir -p "$WORK/distant" &&
			echo "mirrors:: {distant: '$DISTANT/$KIND'}" > "$WORK/distant/mirrors.yaml"`
		theirInstall = env + `-c "config:install_tree:root:$OUT" install --cache-only`
	)
	tasks := []task{
		{name: "--help", ours: `--help`, theirs: `--help`},
		{name: "completion", ours: `completion bash`},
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
			ours:    `build ` + building + `--cache "$OUT" ` + env,
			prepare: `rm -rf "$RCACHE_HOME/build"`,
			theirs:  env + `-c "config:install_tree:root:$OUT" install --no-cache`,
		},
		{
			name: "build after a harmless edit", // of the package that all others need
			ours: `build --fresh top --repo "$EDITED" ` + building + `--cache "$OUT"`,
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
		{name: "install, nothing to do", ours: `install ` + root + cache + env, theirs: env + `install --cache-only`},
		{name: "install from a bundle", ours: install + `"$WORK/bundle"`},
		{name: "list", ours: `list ` + cache, theirs: `buildcache list --allarch`},
		{name: "copy", ours: `copy "$WORK/cache" "$OUT"`, theirs: env + `buildcache sync "$WORK/spack-cache" "$OUT"`},
		{name: "push", ours: `push --prefix "$WORK"/root/top-* pushed@1 --cache "$OUT"`},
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
		{
			name:    "key fetch",
			ours:    `key fetch --cache "$OUT"`,
			prepare: rcache + `copy --format spack "$WORK/cache" "$OUT" p1`, // which publishes the key too
		},
		{name: "key list", ours: `key list`, theirs: `gpg list`},
		{name: "sbom", ours: `sbom ` + cache + env},
		{name: "find", ours: `find ` + root, theirs: `find`},
		{name: "location", ours: `location top ` + root, theirs: `location -i top`},
		{name: "load", ours: `load --sh top ` + root, theirs: `load --sh top`},
		{name: "run and unload", ours: `run top ` + root + `-- "$RCACHE" unload --sh top ` + root},
		{name: "run", ours: `run top ` + root + `-- true`},
		{name: "libraries", ours: `libraries top ` + root},
		{name: "mark", ours: `mark --explicit top ` + root, theirs: `mark -e top`},
		{
			name:    "view",
			ours:    `view "$OUT/view" top ` + root,
			prepare: `mkdir "$OUT"`,
			theirs:  `view symlink "$OUT/view" top`,
		},
		{
			name:    "module refresh",
			ours:    `module tcl refresh ` + root,
			prepare: `rm -rf "$SCOPE/modules"`,
			theirs:  `module tcl refresh -y`,
		},
		{name: "module refresh, Lmod", ours: `module lmod refresh ` + root, prepare: `rm -rf "$SCOPE/lmod"`},
		{
			name:    "module refresh, both kinds",
			ours:    `module refresh ` + root,
			prepare: `rm -rf "$SCOPE/modules" "$SCOPE/lmod"`,
		},
		{name: "verify a tree", ours: `verify ` + root, theirs: `verify manifest -a`},
		{name: "uninstall", ours: `uninstall --dependents p1 --root "$OUT"`, prepare: installed},
		{name: "gc", ours: `gc --root "$OUT"`, prepare: installed + ` && "$RCACHE" mark --implicit top --root "$OUT"`},
		{name: "clean", ours: `clean ` + root},
		{name: "site export", ours: `site export`},
		{name: "test", ours: `test top ` + root, theirs: env + `test run top`},
		{name: "versions", ours: `versions --offline=false p1`},
		{name: "checksum", ours: `checksum --offline=false p1 1`},
		{name: "signature export", ours: `signature export --all -d "$OUT" ` + cache},
		{name: "mirror prune", ours: `mirror prune "$OUT" ` + env, prepare: `cp -a "$WORK/mirror" "$OUT"`},
		{name: "image create", ours: `image create --root /opt/sw -o "$OUT.tar" ` + cache + env},
	}
	tasks = append(tasks, signatureAddTask(), externalFindTask(), repoUpdateTask())
	tasks = slices.Concat(tasks, updateTasks(), ciTasks(), homeTasks())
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

// updateTasks deal with another build of p1, which all other packages need.
func updateTasks() []task {
	const (
		other  = `p1+other ` + building + `--cache "$OUT"`
		splice = `splice top --with p1+other --key "$WORK/key" --cache "$OUT"`
		built  = copyOfCache + ` && ` + rcache + `build ` + other
	)
	return []task{
		{name: "splice", ours: splice, prepare: built},
		{
			name:    "bundle create --since",
			ours:    `bundle create 'top ^p1+other' --since "$WORK/bundle" -o "$OUT/bundle" --cache "$OUT"`,
			prepare: built + ` && ` + rcache + splice,
		},
		{name: "build --check", ours: `build --check p1 --mirror "$WORK/mirror" ` + cache},
		{
			name: "mirror create --record",
			ours: `mirror create --offline=false --record p1 -d "$OUT" --mirror "$WORK/mirror" ` + cache,
		},
	}
}

// ciTasks are the steps of a run that lacks one package. A script stands in for Slurm, to leave its time out.
func ciTasks() []task {
	const (
		flags = `--key "$WORK/key" --cache "$OUT/cache" --run-dir "$LAP/run" `
		lacks = `cd "$WORK" && mkdir "$OUT" && cp -a "$WORK/cache" "$OUT" &&
			rm -r "$OUT"/cache/rcache/v1/entries/top && `
		plan  = lacks + rcache + `ci generate --engine github --matrices ` + flags + env + `> "$OUT/jobs"`
		job   = `ci job "$(grep -o 'top-[a-z0-9-]*' "$OUT/jobs")" --mirror "$WORK/mirror" ` + flags + env
		slurm = `mkdir -p "$STAND_INS" && cd "$STAND_INS" && printf '#!/bin/sh\necho $$\n' > sbatch &&
			printf '#!/bin/sh\n' > squeue && chmod +x *`
	)
	return []task{
		{name: "ci submit", ours: `ci submit ` + building + `--cache "$OUT/cache" ` + env, prepare: lacks + slurm},
		{name: "ci job", ours: job, prepare: plan},
		{name: "ci finish", ours: `ci finish ` + flags, prepare: plan + ` && ` + rcache + job},
	}
}

// homeTasks change keys and repositories. Each leaves the home as the other tasks need it.
func homeTasks() []task {
	const (
		create = `key create -o "$OUT/key"`
		export = `mkdir "$OUT" && ` + rcache + create + ` && openssl pkey -in "$OUT/key" -pubout -out "$OUT/public"`
		trust  = `key trust "$OUT/public"`
		repo   = `mkdir -p "$OUT/packages" && echo "repo: {namespace: $LAP}" > "$OUT/repo.yaml"`
		add    = `repo add "$OUT"`
	)
	return []task{
		{name: "key create", ours: create, prepare: `mkdir "$OUT"`},
		{name: "key export", ours: `key export`},
		{name: "key trust", ours: trust, prepare: export},
		{name: "key revoke", ours: `key revoke "$OUT/public"`, prepare: export + ` && ` + rcache + trust},
		{name: "repo add and remove", ours: add + ` && ` + rcache + `repo remove "$LAP"`, prepare: repo},
	}
}

// signatureAddTask adds a second key's signature to an entry. openssl stands in for cosign sign-blob.
func signatureAddTask() task {
	const export = rcache + `signature export --no-deps top -d "$OUT/exported" ` + cache
	return task{
		name: "signature add",
		ours: `signature add "$OUT/manifest" "$OUT/signature" --cache "$OUT/cache"`,
		prepare: `mkdir "$OUT" &&
			cp -a "$WORK/cache" "$OUT/cache" &&
			MANIFEST=$(` + export + `) &&
			cp "$MANIFEST" "$OUT/manifest" &&
			openssl dgst -sha256 -sign "$WORK/key" "$OUT/manifest" | openssl base64 -A > "$OUT/signature"`,
	}
}

// externalFindTask finds one program. Its recipe is apart from the stack, so the other tasks do not load it.
func externalFindTask() task {
	const recipe = `from spack.package import *

class Probe(PackageBase):
    executables = ["^probe$"]

    @classmethod
    def determine_version(cls, exe):
        return Executable(exe)(output=str).strip()
`
	return task{
		name: "external find",
		ours: `external find --dry-run probe --path "$OUT" --repo "$OUT/spack_repo/probes"`,
		prepare: `mkdir -p "$OUT/bin" "$OUT/spack_repo/probes/packages/probe" &&
			printf '#!/bin/sh\necho 1\n' > "$OUT/bin/probe" &&
			chmod +x "$OUT/bin/probe" &&
			cd "$OUT/spack_repo/probes" &&
			echo 'repo: {namespace: probes, api: v2.2}' > repo.yaml &&
			echo '` + recipe + `' > packages/probe/package.py`,
	}
}

// repoUpdateTask moves a clone of the stack's recipes on by one commit.
func repoUpdateTask() task {
	const commit = `git -c user.name=bench -c user.email=bench@example.org -c commit.gpgsign=false commit -qam recipes`
	return task{
		name: "repo update",
		ours: `repo update --offline=false "$LAP"`,
		prepare: `git init -q -b main "$OUT" &&
			cd "$OUT" &&
			cp -a "$SCOPE/spack_repo/bench/packages" . &&
			echo "repo: {namespace: $LAP}" > repo.yaml &&
			git add . &&
			` + commit + ` &&
			` + rcache + `repo add --offline=false "file://$OUT" --name "$LAP" --path . --branch main &&
			echo '# edited' >> packages/top/package.py &&
			` + commit,
		undo: rcache + `repo remove "$LAP"`, // or its recipes would hide the stack's from the other tasks
	}
}
