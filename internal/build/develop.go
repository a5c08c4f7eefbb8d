package build

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	json "github.com/go-json-experiment/json/v1"

	"rcache/buildcache"
	"rcache/internal/disk"
	"rcache/internal/plan"
	"rcache/spec"
	"rcache/verify"
)

// This file is for packages that are built in a user's folder, and for all above them. No hash covers what is in
// such a folder. So their entries stay in the home, where a stamp says what each was built from.

// A stamp is kept for each such hash.
type stamp struct {
	Revision int `json:"revision"`
	// State is the digest of all that the build saw. It is absent if that changed meanwhile.
	State verify.Digest `json:"state,omitzero"`
	// Outputs are the files that builds have created in the folder.
	Outputs []string `json:"outputs,omitempty"`
}

// A listing has the size, the mode and the time of each file in a folder.
type listing map[string]string

// list returns nil for "", and leaves out what cannot be read.
func list(folder string) listing {
	if folder == "" {
		return nil
	}
	files := listing{}
	_ = fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && slices.Contains([]string{".git", ".hg", ".svn"}, entry.Name()):
			return fs.SkipDir
		case !entry.IsDir():
			if info, err := os.Stat(filepath.Join(folder, name)); err == nil {
				files[name] = fmt.Sprint(info.Size(), info.Mode(), info.ModTime().UnixNano())
			}
		}
		return nil
	})
	return files
}

// developedIn returns the hashes of the developed packages under some roots, and of all that are built on them.
func developedIn(roots []*spec.Node) map[string]bool {
	hashes := map[string]bool{}
	for _, node := range Distinct(roots...) {
		isAbove := slices.ContainsFunc(node.Deps, func(d spec.Dep) bool { return hashes[d.Node.Hash] })
		if node.DevPath() != "" || isAbove || hashes[node.BuiltAs().Hash] {
			hashes[node.Hash] = true
		}
	}
	return hashes
}

func (b *Builder) stampFile(node *spec.Node) string {
	return filepath.Join(b.Places.Root, "developed", buildcache.RefOf(node).Folder()+".json")
}

func (b *Builder) stampOf(node *spec.Node) (s stamp) {
	data, _ := os.ReadFile(b.stampFile(node)) // without a stamp, the package is built again
	_ = json.Unmarshal(data, &s)
	return s
}

// stateOf digests a node's own files and the builds of its developed dependencies.
func (b *Builder) stateOf(node *spec.Node, files listing) verify.Digest {
	var text []byte
	for _, name := range slices.Sorted(maps.Keys(files)) {
		text = fmt.Appendf(text, "%q %s\n", name, files[name])
	}
	for _, dep := range plan.UsedToBuild(node) {
		if b.developed[dep.Hash] {
			text = fmt.Appendln(text, dep.Hash, b.found.contentOf(dep))
		}
	}
	return verify.Sum(text)
}

// checkNotEdited takes nodes whose dependencies have been looked up.
func (b *Builder) checkNotEdited(node *spec.Node, entry *buildcache.Entry) error {
	s := b.stampOf(node)
	if s.Revision != entry.Revision || s.State != b.stateOf(node, list(node.DevPath())) {
		return errEdited
	}
	return nil
}

// provideDeveloped is [Builder.provide] that also writes the stamp.
func (b *Builder) provideDeveloped(ctx context.Context, node *spec.Node) (Outcome, error) {
	before := list(node.DevPath())
	outcome, err := b.provide(ctx, node)
	if outcome.Status == Cached {
		return outcome, err
	}
	after := list(node.DevPath())
	s := stamp{Outputs: b.stampOf(node).Outputs}
	for name := range after {
		if _, existed := before[name]; !existed {
			s.Outputs = append(s.Outputs, name)
		}
	}
	slices.Sort(s.Outputs)
	s.Outputs = slices.Compact(s.Outputs)
	if err == nil && !s.wasEdited(before, after) {
		s.Revision = outcome.Entry.Revision
		s.State = b.stateOf(node, after)
	}
	return outcome, errors.Join(err, s.write(b.stampFile(node)))
}

// wasEdited reports a change to one of the user's files while a build ran, which that may have missed.
func (s stamp) wasEdited(before, after listing) bool {
	for name, then := range before {
		if _, isOutput := slices.BinarySearch(s.Outputs, name); !isOutput && after[name] != then {
			return true
		}
	}
	return false
}

func (s stamp) write(file string) error {
	data, err := json.Marshal(s)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
		return err
	}
	return disk.WriteFile(file, data)
}
