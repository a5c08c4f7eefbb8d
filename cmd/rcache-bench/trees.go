package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"rcache/internal/install/tree"
)

const condaName = "micromamba package extract"

// installTree is forced, as a tree may be for a later glibc than this machine's.
const installTree = `exec "$RCACHE" install tree --force --root "$OUT" --cache `

// treeContenders also returns the commands that make what the unpackers read.
func (b *bench) treeContenders() (all []*contender, setUp []string) {
	const push = `exec "$RCACHE" push --prefix "$TREE" tree@1 --cache `
	pack := &contender{
		name:    "tar | zstd -3 -T0 | sha256",
		command: `tar -C "$TREE" -c . | zstd -q -3 -T0 | tee "$OUT" | openssl dgst -sha256`,
	}
	unpack := &contender{
		name:    "zstd -dc | tar x",
		command: `mkdir "$OUT" && zstd -dc "$WORK/tree.tar.zst" | tar -C "$OUT" -x`,
	}
	ourPush := &contender{name: "rcache push", command: push + `"$OUT"`, baseline: pack}
	ourInstall := &contender{name: "rcache install", command: installTree + `"$WORK/cache"`, baseline: unpack}
	// Writing the same files with no decoding shows what the kernel alone costs.
	plainCopy := &contender{name: "cp -r", command: `exec cp -r --reflink=never "$TREE" "$OUT"`, baseline: ourInstall}
	all = []*contender{pack, ourPush, unpack, ourInstall, plainCopy}
	if b.wants(unpack.name) || b.wants(condaName) {
		setUp = append(setUp, `tar -C "$TREE" -c . | zstd -q -3 -T0 > "$WORK/tree.tar.zst"`)
	}
	if has("micromamba") {
		all = append(all, &contender{
			name:     condaName,
			command:  `exec micromamba package extract "$WORK/tree-1-0.conda" "$OUT"`,
			baseline: ourInstall,
		})
	}
	for _, to := range b.backends {
		setUp = append(setUp, push+to.url+"/kept")
		all = append(all,
			&contender{
				name:     "rcache push, " + to.name,
				prepare:  to.empty,
				command:  push + to.url + `/laps/$LAP`,
				baseline: ourPush,
			},
			&contender{
				name:     "rcache install, " + to.name,
				command:  installTree + to.url + "/kept",
				baseline: ourInstall,
			})
		if to.name == "S3" {
			const ourArchive = `"$(ls -S "$WORK"/cache/rcache/v1/blobs/sha256/*/* | head -n 1)"`
			setUp = append(setUp, `ln `+ourArchive+` "$WORK/archive" &&
				mc cp -q "$WORK/archive" "bench/$BUCKET/archive"`)
			all = append(all,
				&contender{
					name:     "mc cp up, S3",
					prepare:  to.empty,
					command:  `exec mc cp -q "$WORK/archive" "bench/$BUCKET/laps/$LAP"`,
					baseline: ourPush,
				},
				&contender{
					name:     "mc cp down, S3",
					command:  `exec mc cp -q "bench/$BUCKET/archive" "$OUT"`,
					baseline: ourInstall,
				})
		}
	}
	const bundle = `exec "$RCACHE" bundle create tree --cache "$WORK/cache" -o `
	all = append(all,
		&contender{name: "rcache install, HTTP", command: installTree + `"$SERVED"`, baseline: ourInstall},
		&contender{name: "rcache bundle create", command: bundle + `"$OUT"`},
		&contender{
			name:     "rcache install, bundle",
			prepare:  `[ -e "$WORK/bundle" ] || ` + bundle + `"$WORK/bundle"`,
			command:  installTree + `"$WORK/bundle"`,
			baseline: ourInstall,
		},
		&contender{name: "rcache copy", command: `exec "$RCACHE" copy "$WORK/cache" "$OUT"`},
		&contender{name: "rcache verify a cache", command: `exec "$RCACHE" verify "$WORK/cache"`},
		&contender{
			name:    "rcache verify a tree",
			prepare: installTree + `"$WORK/cache"`,
			command: `exec "$RCACHE" verify --root "$OUT"`,
		})
	if hasSpack() {
		all = append(all, spackTreeContenders(ourPush, ourInstall)...)
		setUp = slices.Concat(setUp, benchScope("tree"), spackFillsItsCache)
	} else {
		const foreignPush = `exec "$RCACHE" push --format spack --prefix "$TREE" tree@1 --cache `
		all = append(all,
			&contender{name: "rcache push, Spack's format", command: foreignPush + `"$OUT"`, baseline: ourPush},
			&contender{
				name:     "rcache install, Spack's format",
				prepare:  `[ -e "$WORK/spack-cache" ] || ` + foreignPush + `"$WORK/spack-cache"`,
				command:  installTree + `"$WORK/spack-cache"`,
				baseline: ourInstall,
			})
	}
	return all, setUp
}

// tree is the folder that all contenders pack.
func (b *bench) tree() string { return filepath.Join(b.scratch, "tree") }

// compareTree works on a copy of a tree, so that all contenders read one file
// system, and a prefix compiled into the tree does not limit the root.
func (b *bench) compareTree(ctx context.Context, benches []*bench, source string) error {
	err := tree.RemoveTree(b.tree())
	if err != nil {
		return err
	}
	if _, statErr := os.Stat(source); statErr != nil && shapes[source] != nil {
		err = b.generate(ctx, source, b.tree())
	} else {
		_, err = b.shell(ctx, `cp -a "$SOURCE/." "$TREE"`, "SOURCE="+source, "TREE="+b.tree())
	}
	if err != nil {
		return err
	}
	enter := func(b *bench) ([]*contender, error) { return b.enterTree(ctx, source) }
	return b.compare(ctx, benches, rand.New(rand.NewPCG(1, 1)), enter)
}

// enterTree makes what the contenders on a tree read, and returns them.
func (b *bench) enterTree(ctx context.Context, name string) ([]*contender, error) {
	if err := b.writeRecipe("tree", treeRecipe); err != nil {
		return nil, err
	}
	if err := b.printSizes(ctx, name); err != nil {
		return nil, err
	}
	all, setUp := b.treeContenders()
	images, forImages, err := b.imageContenders()
	if err != nil {
		return nil, err
	}
	all = append(all, images...)
	if err := b.setUp(ctx, slices.Concat(setUp, forImages)); err != nil {
		return nil, err
	}
	if b.wants(condaName) {
		return all, writeConda(b.work())
	}
	return all, nil
}

func (b *bench) printSizes(ctx context.Context, name string) error {
	pushed, err := b.shell(ctx, `"$RCACHE" push --json --prefix "$TREE" tree@1 --cache "$WORK/cache"`)
	if err != nil {
		return err
	}
	var entry struct {
		Files       int     `json:"files"`
		Size        float64 `json:"size"`
		ArchiveSize float64 `json:"archive_size"`
	}
	if err := json.Unmarshal(pushed.output, &entry); err != nil {
		return err
	}
	const mib = 1 << 20
	fmt.Printf("\n%s: %.1f MiB in %d members; the archive has %.2f MiB\n",
		name, entry.Size/mib, entry.Files, entry.ArchiveSize/mib)
	if !b.wants("gzip") {
		return nil
	}
	counted, err := b.shell(ctx, `tar -C "$TREE" --sort=name -c . | gzip | wc -c`)
	if err != nil {
		return err
	}
	gzipSize, err := strconv.ParseFloat(strings.TrimSpace(string(counted.output)), 64)
	fmt.Printf("That is %.3f times gzip's %.2f MiB.\n", entry.ArchiveSize/gzipSize, gzipSize/mib)
	return err
}
