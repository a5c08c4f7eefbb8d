package main

import (
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"rcache/internal/install/tree"
)

// This file counts the bytes that it takes to bring a receiver from the tree in $OLD to that in $NEW.

// A mover is a shell command that prints a number of bytes. The commands run in order, in one folder.
type mover struct{ name, needs, command string }

const sortedTar = `tar --sort=name --mtime=@0 --owner=0 --group=0`

// The mover "bundle" leaves the old release installed in the tree "site", where the download finds it.
var movers = []mover{
	{"whole bundle", "", `"$RCACHE" bundle create --cache cache -o whole.zip tree@2 >&2 && stat -c %s whole.zip`},
	{"bundle", "", `"$RCACHE" bundle create --cache cache -o old.zip tree@1 >&2 &&
		"$RCACHE" bundle create --cache cache -o new.zip --since old.zip tree@2 >&2 &&
		"$RCACHE" install --root site --cache old.zip tree >&2 &&
		"$RCACHE" install --root site --cache new.zip tree >&2 && "$RCACHE" verify --root site >&2 &&
		"$RCACHE" uninstall --root site tree@2 >&2 && stat -c %s new.zip`},
	{"zstd --patch-from", "zstd", sortedTar + ` -C "$OLD" -cf old.tar . && ` + sortedTar + ` -C "$NEW" -cf new.tar . &&
		zstd -q -3 --long=31 --patch-from=old.tar -c new.tar | wc -c`},
	// The receiver fetches the index, and the chunks that it lacks.
	{"casync", "casync", `casync make --without=all --store=chunks old.caidx "$OLD" >&2 &&
		before=$(find chunks -type f -exec cat {} + | wc -c) &&
		casync make --without=all --store=chunks new.caidx "$NEW" >&2 &&
		echo $(($(find chunks new.caidx -type f -exec cat {} + | wc -c) - before))`},
	{"rsync", "rsync", `rsync -rlcz --no-whole-file --delete --only-write-batch=batch --stats --no-h "$NEW/" "$OLD/" |
		awk '/^Total bytes received/ { print $4 }' > received && echo $(($(stat -c %s batch) + $(cat received)))`},
}

// compareUpdates takes pairs of folders, OLD:NEW. A single folder stands for itself with a few bytes inserted.
func (b *bench) compareUpdates(ctx context.Context, pairs []string) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprint(table, "bytes\tdownload\t")
	present := slices.DeleteFunc(slices.Clone(movers), func(m mover) bool { return m.needs != "" && !has(m.needs) })
	for _, m := range present {
		fmt.Fprintf(table, "%s\t", m.name)
	}
	for _, pair := range pairs {
		sizes, err := b.measureUpdate(ctx, pair, present)
		if err != nil {
			return fmt.Errorf("%s: %w", pair, err)
		}
		fmt.Fprintf(table, "\n%s\t", pair)
		for _, size := range sizes {
			fmt.Fprintf(table, "%s\t", humanize.Comma(size))
		}
	}
	fmt.Fprintln(table)
	return table.Flush()
}

// measureUpdate returns the bytes of rcache's download, and then those of each mover.
func (b *bench) measureUpdate(ctx context.Context, pair string, movers []mover) ([]int64, error) {
	if err := tree.RemoveTree(b.work()); err != nil {
		return nil, err
	}
	older, newer, isPair := strings.Cut(pair, ":")
	if !isPair {
		newer = older
	}
	inWork := func(command string) (string, error) {
		result, err := b.shell(ctx, `cd "$WORK" && `+command, "OLD=old", "NEW=new")
		return strings.TrimSpace(string(result.output)), err
	}
	const copyTrees = `mkdir -p "$WORK" && cp -a "$OLD/." "$WORK/old" && cp -a "$NEW/." "$WORK/new"`
	if _, err := b.shell(ctx, copyTrees, "OLD="+older, "NEW="+newer); err != nil {
		return nil, err
	}
	if !isPair {
		if err := insertBytes(filepath.Join(b.work(), "new")); err != nil {
			return nil, err
		}
	}
	_, err := inWork(`"$RCACHE" push --prefix "$OLD" --cache cache tree@1 &&
		"$RCACHE" push --prefix "$NEW" --cache cache tree@2`)
	if err != nil {
		return nil, err
	}
	sizes := make([]int64, 1+len(movers))
	for i, m := range movers {
		printed, err := inWork(m.command)
		if err != nil {
			return nil, err
		}
		sizes[1+i], err = strconv.ParseInt(printed, 10, 64)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", m.name, err)
		}
	}
	var sent atomic.Int64
	files := http.FileServer(http.Dir(filepath.Join(b.work(), "cache")))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		files.ServeHTTP(countedAnswer{w, &sent}, r)
	}))
	defer server.Close()
	_, err = inWork(`"$RCACHE" install --root site --cache ` + server.URL + ` tree@2`)
	sizes[0] = sent.Load()
	return sizes, err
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
