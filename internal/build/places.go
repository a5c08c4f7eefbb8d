package build

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"rcache/buildcache"
	"rcache/internal/disk"
	"rcache/internal/install/tree"
	"rcache/internal/workspace"
	"rcache/spec"
)

// Places are the folders of builds.
type Places struct {
	Root          string   // packages are built below it
	PaddedLength  int      // of the root that they see
	FortranLength int      // of the root for those whose Fortran code holds a prefix
	Unpadded      []string // packages that are built in Root itself
	Stages        []string // where stages may go; the first that can be written is used
	Logs          string
	Borrowed      tree.Borrowed // packages that stay where they are
}

// PlacesOf returns the folders of a workspace's builds.
func PlacesOf(w *workspace.Workspace) Places {
	return Places{
		Root:          w.Home.Build,
		PaddedLength:  max(w.Config.PaddedLength, PaddedLength),
		FortranLength: fortranLengthOf(w),
		Unpadded:      w.Config.Site.Unpadded,
		Stages:        append(slices.Clip(w.Config.BuildStage), os.TempDir()),
		Logs:          w.Home.Logs,
	}
}

// Layout returns where the nodes under root are built and installed for each other, with the full padding.
func (p Places) Layout(root *spec.Node) tree.Layout {
	return tree.Layout{Root: tree.Pad(p.Root, p.PaddedLength), Elsewhere: p.unpadded(root), Borrowed: p.Borrowed}
}

// unpadded returns, by hash, the root of each node under root that is to have no padding.
func (p Places) unpadded(root *spec.Node) map[string]string {
	roots := map[string]string{}
	for _, node := range spec.PostOrder(spec.AllTypes, root) {
		if slices.Contains(p.Unpadded, node.Name) {
			roots[node.Hash] = p.Root
		}
	}
	return roots
}

// Prefixes returns, by hash, the prefix of each node under root that is not external.
func Prefixes(layout tree.Layout, root *spec.Node) map[string]string {
	prefixes := map[string]string{}
	for _, node := range spec.PostOrder(spec.AllTypes, root) {
		if node.External == nil {
			prefixes[node.Hash] = layout.Prefix(buildcache.RefOf(node))
		}
	}
	return prefixes
}

// Log returns the path of the log of a node's build.
func (p Places) Log(node *spec.Node) string {
	return filepath.Join(p.Logs, buildcache.RefOf(node).Folder()+".log")
}

// Stage returns the path of a node's stage, and makes the folder that holds it.
// The build itself sees another path; see [Builder.fixStage].
func (p Places) Stage(node *spec.Node) (string, error) {
	home := sha256.Sum256([]byte(p.Root))
	var errs []error
	for _, candidate := range p.Stages {
		dir := filepath.Join(candidate, fmt.Sprintf("rcache-%d-%x", os.Getuid(), home[:4]))
		err := makePrivateFolder(dir)
		if err == nil {
			return filepath.Join(dir, buildcache.RefOf(node).Folder()), nil
		}
		errs = append(errs, err)
	}
	return "", fmt.Errorf("no folder for the stage: %w; set TMPDIR or config:build_stage", errors.Join(errs...))
}

// Staged returns the paths of the stages that exist.
func (p Places) Staged() (stages []string) {
	anyStage, err := p.Stage(&spec.Node{})
	if err != nil {
		return nil
	}
	dir := filepath.Dir(anyStage)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		stages = append(stages, filepath.Join(dir, entry.Name()))
	}
	return stages
}

// makePrivateFolder refuses a folder that another user has put there to wait for a build.
func makePrivateFolder(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	owner, ok := info.Sys().(*syscall.Stat_t)
	if !ok || int(owner.Uid) != os.Getuid() || info.Mode()&(fs.ModeSymlink|0o022) != 0 {
		return fmt.Errorf("%s is not a folder that only you can write to", dir)
	}
	if info.Mode().Perm() != 0o700 { // a stage may hold a restricted source
		if err := os.Chmod(dir, 0o700); err != nil {
			return err
		}
	}
	return disk.DropDefaultACL(dir)
}
