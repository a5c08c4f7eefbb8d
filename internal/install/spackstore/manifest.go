package spackstore

import (
	"context"
	"crypto/sha1"
	"encoding/base32"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	json "github.com/go-json-experiment/json/v1"
	"golang.org/x/sync/errgroup"

	"rcache/internal/install/tree"
	"rcache/internal/parallel"
	"rcache/spec"
)

// A manifestEntry is what `spack verify` expects of one path.
type manifestEntry struct {
	Mode  uint32 `json:"mode"`
	Owner uint32 `json:"owner"`
	Group uint32 `json:"group"`
	Dest  string `json:"dest,omitempty"`
	*manifestContent
}

type manifestContent struct {
	Hash string  `json:"hash"`
	Time float64 `json:"time"`
	Size int64   `json:"size"`
}

// describe gives the package in dir, which will become prefix, the files that Spack looks for.
func describe(ctx context.Context, dir, prefix string, n *spec.Node, grant tree.Grant, jobs int) error {
	// What a package has in this place may be a link that leads out of it.
	if info, err := os.Lstat(filepath.Join(dir, metadataFolder)); err == nil && !info.IsDir() {
		return &fs.PathError{Op: "write", Path: filepath.Join(prefix, metadataFolder), Err: syscall.ENOTDIR}
	}
	if err := grant.MakeFolder(filepath.Join(dir, metadataFolder)); err != nil {
		return err
	}
	// Spack 0.x can read only the file that it wrote itself.
	own := readSpec(os.ReadFile(filepath.Join(dir, specFile)))
	if own == nil || own.Hash != n.Hash || n.LegacyCompiler() == nil {
		if err := writeStaged(filepath.Join(dir, specFile), n, grant); err != nil {
			return err
		}
	}
	manifest, err := listFiles(ctx, dir, prefix, jobs)
	if err != nil {
		return err
	}
	return writeStaged(filepath.Join(dir, manifestFile), manifest, grant)
}

// writeStaged writes a value as JSON. It does not flush, which isCutShort relies on.
func writeStaged[T any](path string, value T, grant tree.Grant) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) { // it may be a link
		return err
	}
	if err := os.WriteFile(path, data, 0o666); err != nil {
		return err
	}
	return grant.Apply(path)
}

func listFiles(ctx context.Context, dir, prefix string, jobs int) (map[string]*manifestEntry, error) {
	manifest := map[string]*manifestEntry{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallel.Width(max(jobs, 1)))
	err := filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || path == filepath.Join(dir, manifestFile) || d.Name() == timesName {
			return err // Spack passes over those two, and would then report them as deleted
		}
		entry := &manifestEntry{}
		manifest[prefix+path[len(dir):]] = entry
		group.Go(func() error { return entry.read(path) })
		return ctx.Err()
	})
	if readErr := group.Wait(); readErr != nil {
		return nil, readErr
	}
	return manifest, err
}

func (e *manifestEntry) read(path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	stat := info.Sys().(*syscall.Stat_t)
	e.Mode = uint32(stat.Mode) //nolint:unconvert // it is narrower on macOS
	e.Owner = stat.Uid
	e.Group = stat.Gid
	if info.Mode()&fs.ModeSymlink != 0 {
		e.Dest, err = os.Readlink(path)
	}
	if !info.Mode().IsRegular() {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	sum := sha1.New()
	_, err = io.Copy(sum, io.LimitReader(file, info.Size()))
	// Python compares times for equality, so this rounds as it does.
	seconds := float64(info.ModTime().Unix()) + float64(1e-9*float64(info.ModTime().Nanosecond()))
	e.manifestContent = &manifestContent{base32.StdEncoding.EncodeToString(sum.Sum(nil)), seconds, info.Size()}
	return err
}
