package main

import (
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"rcache/internal/disk"
	"rcache/internal/recipe/repo"
	"rcache/spec"
)

type release struct{ name, version string }

func (r release) spec() string { return r.name + "@=" + r.version }

type source struct {
	sha256, file string
	debian       string // SOURCE=VERSION
	bytes        int64
}

type candidate struct {
	release
	kind, hash string
}

// prepare reads the list, and writes a configuration that prefers the versions in it.
func (t *trial) prepare() error {
	list, err := os.ReadFile(t.list)
	if err != nil {
		return err
	}
	reader := csv.NewReader(strings.NewReader(string(list)))
	reader.Comma, reader.FieldsPerRecord = '\t', 8
	rows, err := reader.ReadAll()
	if err != nil {
		return fmt.Errorf("%s: %w", t.list, err)
	}
	t.sources = map[release]source{}
	packages := map[string]map[string][]string{}
	for _, row := range rows[min(1, len(rows)):] {
		size, err := strconv.ParseInt(row[7], 10, 64)
		if err != nil || len(row[2]) != 64 {
			return fmt.Errorf("%s: the line of %s needs a sha256 and a size", t.list, row[0])
		}
		debian := row[4] + "=" + row[5]
		t.sources[release{row[0], row[1]}] = source{sha256: row[2], file: row[6], debian: debian, bytes: size}
		packages[row[0]] = map[string][]string{"version": append(packages[row[0]]["version"], "="+row[1])}
	}
	config, err := json.Marshal(map[string]map[string]map[string][]string{"packages": packages})
	if err != nil {
		return err
	}
	for _, folder := range []string{"versions", "stages", "mirror", "drawn"} {
		if err := os.MkdirAll(t.path(folder), 0o750); err != nil {
			return err
		}
	}
	return os.WriteFile(t.path("versions", "packages.yaml"), config, 0o600)
}

// recipeFile returns the path of a package's recipe in a repository of either layout, or "" if it has none.
func recipeFile(repository, name string) string {
	module := strings.ReplaceAll(name, "-", "_")
	for _, folder := range []string{module, "_" + module, name} {
		if file := filepath.Join(repository, "packages", folder, "package.py"); disk.Exists(file) {
			return file
		}
	}
	return ""
}

func (t *trial) recipeText(name string) string {
	text, _ := os.ReadFile(recipeFile(t.repo, name)) // A package without a recipe is of no kind.
	return string(text)
}

// draw hands on, for each KIND=COUNT, that many packages which no run in this work folder has drawn.
// The kind of "class Zlib(CMakePackage)" is CMake, and that of a plain Package is generic.
func (t *trial) draw(ctx context.Context, quotas []string, try func(candidate)) error {
	for _, quota := range quotas {
		kind, number, _ := strings.Cut(quota, "=")
		count, err := strconv.Atoi(number)
		if err != nil {
			return fmt.Errorf("%s is not KIND=COUNT", quota)
		}
		pattern := `(?m)^class \w+\((.*\W)?` + regexp.QuoteMeta(strings.TrimPrefix(kind, "generic")) + `Package\b`
		if kind == "Fortran" {
			pattern = `depends_on\("fortran"`
		}
		isKind := regexp.MustCompile(pattern)
		bySpec := func(a, b release) int { return cmp.Compare(a.spec(), b.spec()) }
		releases := slices.SortedFunc(maps.Keys(t.sources), bySpec)
		random := rand.New(rand.NewPCG(t.seed, 0)) //nolint:gosec // the draw must be repeatable
		random.Shuffle(len(releases), func(i, j int) { releases[i], releases[j] = releases[j], releases[i] })
		for _, r := range releases {
			if count == 0 || ctx.Err() != nil {
				break
			}
			_, err := os.Stat(t.path("drawn", r.name+".lock"))
			if err == nil || t.sources[r].bytes > t.maxBytes || !isKind.MatchString(t.recipeText(r.name)) {
				continue
			}
			hash, err := t.admit(ctx, r)
			if err != nil {
				fmt.Fprintf(os.Stderr, "%s: not drawn: %v\n", r.spec(), err)
				continue
			}
			count--
			try(candidate{r, kind, hash})
		}
	}
	return nil
}

// admit resolves a release and puts all its sources in the mirror, or says why it cannot take part.
func (t *trial) admit(ctx context.Context, r release) (hash string, err error) {
	data, err := t.command(ctx, "resolve", "--fresh", r.spec())
	if err != nil {
		return "", err
	}
	lock, err := spec.ParseLock(data)
	if err != nil {
		return "", err
	}
	root := lock.Nodes()[0]
	needed, err := t.sourcesOf(root)
	if err != nil {
		return "", err
	}
	for _, s := range needed {
		if err := t.addToMirror(ctx, s); err != nil {
			return "", err
		}
	}
	return root.Hash, os.WriteFile(t.path("drawn", r.name+".lock"), data, 0o600)
}

func (t *trial) sourcesOf(root *spec.Node) (needed []source, err error) {
	if root.External != nil {
		return nil, errors.New("it is external")
	}
	var total int64
	for _, node := range spec.PostOrder(spec.AllTypes, root) {
		s, listed := t.sources[release{node.Name, node.Version.String()}]
		switch {
		case node.External != nil || repo.Provided(node.Name):
		case listed:
			needed, total = append(needed, s), total+s.bytes
		case !strings.Contains(t.recipeText(node.Name), "has_code = False"):
			return nil, fmt.Errorf("%s@%s is not listed", node.Name, node.Version)
		}
	}
	if total > t.maxBytes {
		return nil, fmt.Errorf("its sources have %d bytes", total)
	}
	return needed, nil
}

func (t *trial) addToMirror(ctx context.Context, s source) error {
	tarball, err := filepath.Abs(filepath.Join(t.tarballs, s.file))
	if err != nil {
		return err
	}
	if _, err := os.Stat(tarball); err != nil && t.fetch != "" {
		cmd := exec.CommandContext(ctx, "sh", "-c", t.fetch+` "$0"`, s.debian)
		cmd.Dir = t.tarballs
		_ = cmd.Run() // it fails too if only Debian's own files are missing
	}
	if _, err := os.Stat(tarball); err != nil {
		return err
	}
	folder := t.path("mirror", "_source-cache", "archive", s.sha256[:2])
	err = os.MkdirAll(folder, 0o750)
	// A mirror's file keeps the suffix of the upstream URL, which Debian may have respelt.
	for _, suffix := range []string{"tar.gz", "tgz", "tar.bz2", "tbz2", "tbz", "tar.xz", "txz"} {
		linkErr := os.Symlink(tarball, filepath.Join(folder, s.sha256+"."+suffix))
		if !errors.Is(linkErr, os.ErrExist) {
			err = errors.Join(err, linkErr)
		}
	}
	return err
}
