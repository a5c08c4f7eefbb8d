package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"rcache/internal/install/tree"
)

// This file counts the bytes that it takes to bring a receiver from one tree to another.

// A mover is a shell command that is timed. The movers run in order, in one folder.
type mover struct {
	name, needs      string
	prepare, command string
	count            string // prints the bytes that were moved; without it, they are those that $SERVED has sent
}

const (
	sortedTar   = `tar --sort=name --mtime=@0 --owner=0 --group=0`
	bundleSince = `"$RCACHE" bundle create --cache cache --since old.zip "$TO"`
	desync      = `desync tar --no-time --index --store chunks `
	chunkBytes  = `find chunks -type f -exec cat {} + | wc -c`
)

// The cache has both ends of the update, $FROM and $TO. The folders "old" and "new" have their files.
var movers = []mover{
	{name: "whole bundle", command: bundleSince + ` -o whole.zip --whole`, count: `stat -c %s whole.zip`},
	{
		name:    "bundle",
		prepare: `"$RCACHE" install --root site --cache old.zip "$FROM"`,
		command: bundleSince + ` -o new.zip`,
		count: `("$RCACHE" install --root site --cache new.zip "$TO" && "$RCACHE" verify --root site) >&2 &&
			stat -c %s new.zip`,
	},
	{name: "first download", command: `"$RCACHE" install --root empty --cache "$SERVED" "$TO"`},
	{
		name:    "download",
		prepare: `"$RCACHE" install --root user --cache cache "$FROM"`,
		command: `"$RCACHE" install --root user --cache "$SERVED" "$TO"`,
	},
	{
		name:    "zstd --patch-from",
		needs:   "zstd",
		prepare: sortedTar + ` -C old -cf old.tar . && ` + sortedTar + ` -C new -cf new.tar .`,
		command: `zstd -q -3 --long=31 --patch-from=old.tar -o patch new.tar`,
		count:   `stat -c %s patch`,
	},
	{
		// The receiver fetches the index, and the chunks that it lacks.
		name:    "desync",
		needs:   "desync",
		prepare: `mkdir chunks && ` + desync + `old.caidx old && ` + chunkBytes + ` > before`,
		command: desync + `new.caidx new`,
		count:   `echo $(($(` + chunkBytes + `) - $(cat before) + $(stat -c %s new.caidx)))`,
	},
	{
		// It changes the old tree, so it comes last.
		name:    "rsync",
		needs:   "rsync",
		command: `rsync -rlcz --no-whole-file --delete --stats --no-h new/ old/ > stats`,
		count:   `awk '/^Total bytes (sent|received)/ { total += $4 } END { print total }' stats`,
	},
}

// compareUpdates takes pairs of folders, OLD:NEW. A single folder stands for itself with a few bytes inserted.
// CACHE:KEY:FROM:TO names two stacks that were built into a folder: the public key, and the specs of their roots.
func (b *bench) compareUpdates(ctx context.Context, updates []string) error {
	var sent atomic.Int64
	files := http.FileServer(http.Dir(filepath.Join(b.work(), "cache")))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		files.ServeHTTP(countedAnswer{w, &sent}, r)
	}))
	defer server.Close()
	b.env = append(b.env, "SERVED="+server.URL)
	for _, update := range updates {
		fmt.Printf("\n%s\n", update)
		if err := b.prepareUpdate(ctx, update); err != nil {
			return err
		}
		for _, m := range movers {
			if !b.wants(m.name) || m.needs != "" && !has(m.needs) {
				continue
			}
			if err := b.move(ctx, m, &sent); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *bench) inWork(ctx context.Context, command string) (shellResult, error) {
	return b.shell(ctx, `cd "$WORK" || exit; `+command)
}

// prepareUpdate fills the folder of work with what the movers need.
func (b *bench) prepareUpdate(ctx context.Context, update string) error {
	err := tree.RemoveTree(b.work())
	if err != nil {
		return err
	}
	if fields := strings.Split(update, ":"); len(fields) == 4 {
		b.env = append(b.env, "FROM="+fields[2], "TO="+fields[3])
		err = b.copyStacks(ctx, fields[0], fields[1])
	} else {
		b.env = append(b.env, "FROM=tree@1", "TO=tree@2")
		err = b.pushPair(ctx, update)
	}
	if err != nil {
		return err
	}
	_, err = b.inWork(ctx, `"$RCACHE" bundle create --cache cache -o old.zip "$FROM"`)
	return err
}

// copyStacks copies a cache, and installs its two stacks for the peers. Both are installed
// under one root, and their folders then lose the hash, so that the peers can pair the files.
func (b *bench) copyStacks(ctx context.Context, cache, key string) error {
	const script = `set -e; "$RCACHE" key trust "$KEY"; mkdir -p "$WORK"; cp -a "$CACHE" "$WORK/cache"; cd "$WORK"
		unpack() {
			"$RCACHE" install --root root --cache cache "$1"
			mkdir "$2"
			for prefix in root/*; do mv "$prefix" "$2/$(basename "${prefix%-*}")"; done
			rm -r root
		}
		unpack "$FROM" old; unpack "$TO" new`
	_, err := b.shell(ctx, script, "CACHE="+cache, "KEY="+key)
	return err
}

// pushPair copies the trees to "old" and "new", and pushes them as two versions of one package.
func (b *bench) pushPair(ctx context.Context, pair string) error {
	older, newer, isPair := strings.Cut(pair, ":")
	const copyTrees = `mkdir -p "$WORK" && cp -a "$OLD/." "$WORK/old" && cp -a "${NEW:-$OLD}/." "$WORK/new"`
	if _, err := b.shell(ctx, copyTrees, "OLD="+older, "NEW="+newer); err != nil {
		return err
	}
	if !isPair {
		if err := insertBytes(filepath.Join(b.work(), "new")); err != nil {
			return err
		}
	}
	const push = `"$RCACHE" push --cache cache --prefix `
	_, err := b.inWork(ctx, push+`old tree@1 && `+push+`new tree@2`)
	return err
}

func (b *bench) move(ctx context.Context, m mover, sent *atomic.Int64) error {
	if _, err := b.inWork(ctx, m.prepare); err != nil {
		return err
	}
	sent.Store(0)
	used, err := b.inWork(ctx, m.command)
	if err != nil {
		return err
	}
	counted, err := b.inWork(ctx, cmp.Or(m.count, fmt.Sprint("echo ", sent.Load())))
	if err != nil {
		return err
	}
	const line = "%-18s %10s bytes  %6.2f s  %6.2f s of CPU\n"
	fmt.Printf(line, m.name, bytes.TrimSpace(counted.output), used.took.Seconds(), used.cpu.Seconds())
	return nil
}

// A countedAnswer adds the bytes of its body to a total.
type countedAnswer struct {
	http.ResponseWriter
	total *atomic.Int64
}

func (a countedAnswer) Write(data []byte) (int, error) {
	a.total.Add(int64(len(data)))
	return a.ResponseWriter.Write(data)
}

// insertBytes puts a few bytes at three places of each large file.
func insertBytes(dir string) error {
	const largeFile, places = 256 << 10, 3
	dice := rand.New(rand.NewPCG(1, 1))
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(path)
		if err != nil || len(data) < largeFile {
			return err
		}
		for range places {
			data = slices.Insert(data, dice.IntN(len(data)), []byte("inserted")...)
		}
		return os.WriteFile(path, data, 0)
	})
}
