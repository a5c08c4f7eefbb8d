package build

import (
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

// stamps are those of a home.
type stamps struct {
	dir       string
	found     *findings
	developed map[string]bool
}

func (d *stamps) stampFile(node *spec.Node) string {
	return filepath.Join(d.dir, buildcache.RefOf(node).Folder()+".json")
}

func (d *stamps) stampOf(node *spec.Node) (s stamp) {
	data, _ := os.ReadFile(d.stampFile(node)) // without a stamp, the package is built again
	_ = json.Unmarshal(data, &s)
	return s
}

// stateOf digests a node's own files and the builds of its developed dependencies.
func (d *stamps) stateOf(node *spec.Node, files listing) verify.Digest {
	var text []byte
	for _, name := range slices.Sorted(maps.Keys(files)) {
		text = fmt.Appendf(text, "%q %s\n", name, files[name])
	}
	for _, dep := range plan.UsedToBuild(node) {
		if d.developed[dep.Hash] {
			text = fmt.Appendln(text, dep.Hash, d.found.contentOf(dep))
		}
	}
	return verify.Sum(text)
}

// checkNotEdited takes nodes whose dependencies have been looked up.
func (d *stamps) checkNotEdited(node *spec.Node, entry *buildcache.Entry) error {
	s := d.stampOf(node)
	if s.Revision != entry.Revision || s.State != d.stateOf(node, list(node.DevPath())) {
		return errEdited
	}
	return nil
}

// around calls what gives a node its entry, and writes the stamp.
func (d *stamps) around(node *spec.Node, provide func() (Outcome, error)) (Outcome, error) {
	if !d.developed[node.Hash] {
		return provide()
	}
	before := list(node.DevPath())
	outcome, err := provide()
	if outcome.Status == Cached {
		return outcome, err
	}
	after := list(node.DevPath())
	s := stamp{Outputs: d.stampOf(node).Outputs}
	for name := range after {
		if _, existed := before[name]; !existed {
			s.Outputs = append(s.Outputs, name)
		}
	}
	slices.Sort(s.Outputs)
	s.Outputs = slices.Compact(s.Outputs)
	if err == nil && !s.wasEdited(before, after) {
		s.Revision = outcome.Entry.Revision
		s.State = d.stateOf(node, after)
	}
	return outcome, errors.Join(err, s.write(d.stampFile(node)))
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
