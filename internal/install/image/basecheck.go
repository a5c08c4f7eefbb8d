package image

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"rcache/buildcache"
	"rcache/fetch/unpack"
	"rcache/internal/host/linkcheck"
	"rcache/internal/install/tree"
	"rcache/spec"
)

// This file finds out whether a base image has what the packages need of a system. It unpacks only their libraries.

// A need is one library of the system or of an external.
type need struct {
	user     buildcache.Ref
	soname   string
	versions []string
	// path is where the builder had it, or "" if it is the system's.
	path string
}

func (m *making) needs(ctx context.Context) (needs []need, err error) {
	for _, item := range m.staged.Items {
		for _, soname := range slices.Sorted(maps.Keys(item.Needs)) {
			if linkcheck.IsLibc(soname) {
				needs = append(needs, need{user: item.Ref, soname: soname, versions: item.Needs[soname]})
			}
		}
		libraries, _, err := item.ExternalLibraries(ctx)
		if err != nil {
			return nil, err
		}
		for _, library := range libraries {
			external := need{user: item.Ref, soname: library.Soname, versions: item.Needs[library.Soname]}
			if !buildcache.IsSystemPrefix(library.Prefix) {
				external.path = path.Join(library.Prefix, library.Path)
			}
			needs = append(needs, external)
		}
	}
	return needs, nil
}

func (m *making) warnOfNoBase() {
	needsLibc := func(item *tree.Item) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(item.Needs)), linkcheck.IsLibc)
	}
	if slices.ContainsFunc(m.staged.Items, needsLibc) {
		m.w.Progress().Warnf("the image has no C library, so its programs cannot start in it; give --base-image")
	}
}

func (m *making) checkBase(ctx context.Context, image *container) error {
	needs, err := m.needs(ctx)
	if err != nil {
		return err
	}
	files := baseFiles{byPath: map[string]baseFile{"/": {}}, scratch: m.scratch, wanted: map[string]bool{}}
	for _, n := range needs {
		files.wanted[stemOf(n.soname)] = true
	}
	for _, l := range image.layers {
		if err := withFile(l.path, files.addLayer); err != nil {
			return fmt.Errorf("the base image's layer %s: %w", l.Digest, err)
		}
	}
	var faults []string
	for _, n := range needs {
		if fault := files.lackOf(n); fault != "" {
			faults = append(faults, fmt.Sprintf("%s: %s", n.user, fault))
		}
	}
	for _, node := range tree.RunNodes(m.staged.Roots) {
		for _, dep := range node.Direct(spec.Run) {
			if dep.External != nil && dep.External.Prefix != "" && !files.has(dep.External.Prefix) {
				const format = "%s: it runs the external %s, and there is no %s"
				faults = append(faults, fmt.Sprintf(format, buildcache.RefOf(node), dep.Name, dep.External.Prefix))
			}
		}
	}
	if len(faults) == 0 {
		return nil
	}
	lack := "the base image lacks what the packages need:\n  " + strings.Join(faults, "\n  ")
	if m.Force {
		m.w.Progress().Warnf("%s", lack)
		return nil
	}
	return errors.New(lack + "\nTake a later base, or one with those externals; --force makes the image anyway")
}

// stemOf is the same for a soname and for the file that it leads to, such as libc.so.6 and libc-2.17.so.
func stemOf(name string) string {
	if end := strings.IndexAny(name, ".-"); end > 0 {
		return name[:end]
	}
	return name
}

// baseFiles is the file system that the layers of a base add up to.
type baseFiles struct {
	byPath  map[string]baseFile
	scratch string
	wanted  map[string]bool // the stems of the libraries to unpack
}

type baseFile struct {
	link     string // the target of a symbolic link
	versions []string
	isOwn    bool // it comes from the layer that is being read
}

func (b *baseFiles) addLayer(file *os.File) error {
	plain, err := unpack.Decompress(file)
	if err != nil {
		return err
	}
	defer plain.Close()
	for name, earlier := range b.byPath {
		earlier.isOwn = false
		b.byPath[name] = earlier
	}
	archive := tar.NewReader(plain)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := b.add(header, archive); err != nil {
			return err
		}
	}
}

func (b *baseFiles) add(header *tar.Header, content io.Reader) (err error) {
	folder, name := path.Split(path.Clean("/" + header.Name))
	folder = b.resolve(folder)
	if gone, isWhiteout := strings.CutPrefix(name, ".wh."); isWhiteout {
		b.remove(path.Join(folder, strings.TrimPrefix(gone, ".wh..opq")))
		return nil
	}
	file := baseFile{isOwn: true}
	switch {
	case header.Typeflag == tar.TypeSymlink:
		file.link = header.Linkname
	case header.Typeflag == tar.TypeLink:
		file.versions = b.byPath[b.resolve("/"+header.Linkname)].versions
	case header.Typeflag == tar.TypeReg && strings.Contains(name, ".so") && b.wanted[stemOf(name)]:
		if file.versions, err = b.versionsOf(content); err != nil {
			return err
		}
	}
	b.byPath[path.Join(folder, name)] = file
	for ; !b.has(folder); folder = path.Dir(folder) { // a layer need not list its folders
		b.byPath[folder] = baseFile{isOwn: true}
	}
	return nil
}

// remove takes away what earlier layers have at or below a path.
func (b *baseFiles) remove(gone string) {
	maps.DeleteFunc(b.byPath, func(name string, file baseFile) bool {
		return !file.isOwn && name != "/" && strings.HasPrefix(name+"/", strings.TrimSuffix(gone, "/")+"/")
	})
}

func (b *baseFiles) versionsOf(library io.Reader) ([]string, error) {
	file, err := os.CreateTemp(b.scratch, "library-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	_, err = io.Copy(file, library)
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	return linkcheck.DefinedVersions(file.Name()), nil
}

// resolve follows the links in a path, as the kernel would in the container.
func (b *baseFiles) resolve(name string) string {
	const mostLinks = 40
	resolved := "/"
	rest := strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		next := path.Join(resolved, rest[0])
		rest = rest[1:]
		target := b.byPath[next].link
		if target == "" || links == mostLinks {
			resolved = next
			continue
		}
		links++
		if path.IsAbs(target) {
			resolved = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return resolved
}

func (b *baseFiles) has(name string) bool {
	_, exists := b.byPath[b.resolve(name)]
	return exists
}

// lackOf says what is wrong with the base's library, or returns "". Any folder will do for one of the system,
// as the loader's own list may name it.
func (b *baseFiles) lackOf(n need) string {
	candidates := []string{n.path}
	if n.path == "" || !b.has(n.path) {
		candidates = slices.DeleteFunc(slices.Collect(maps.Keys(b.byPath)), func(name string) bool {
			return path.Base(name) != n.soname || !b.has(name)
		})
	}
	if len(candidates) == 0 && n.path != "" {
		return "there is no " + n.path
	} else if len(candidates) == 0 {
		return "there is no " + n.soname
	}
	slices.Sort(candidates)
	var lacking []string
	for _, candidate := range candidates {
		defined := b.byPath[b.resolve(candidate)].versions
		// To the loader, a library with no versions has them all.
		isDefined := func(version string) bool { return len(defined) == 0 || slices.Contains(defined, version) }
		if lacking = slices.DeleteFunc(slices.Clone(n.versions), isDefined); len(lacking) == 0 {
			return ""
		}
	}
	return fmt.Sprintf("%s is too old, as it lacks %s", n.soname, strings.Join(lacking, ", "))
}
