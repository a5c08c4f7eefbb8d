package buildapi

import (
	"io/fs"
	"math"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"rcache/buildcache/runenv"
	"rcache/internal/python/interp"
	"rcache/internal/python/stdlib"
	"rcache/internal/python/world"
)

const anyDepth = math.MaxInt

func findFunctions() functions {
	return functions{
		"find":                  findFiles,
		"find_first":            findFirst,
		"find_headers":          findHeaders,
		"find_libraries":        findLibraries,
		"find_system_libraries": findSystemLibraries,
		"find_all_headers": func(in *interp.Interp, a interp.Args) (interp.Value, error) {
			var root interp.Path
			if err := in.Unpack("find_all_headers", a, "root", &root); err != nil {
				return nil, err
			}
			return newFileList(headerListType, headersIn(in, string(root), []string{"*"}, anyDepth)), nil
		},
		"find_all_libraries": func(in *interp.Interp, a interp.Args) (interp.Value, error) {
			var root interp.Path
			var recursive bool
			if err := in.Unpack("find_all_libraries", a, "root", &root, "recursive?", &recursive); err != nil {
				return nil, err
			}
			all := func(shared bool) []string {
				depth := depthFor(recursive, anyDepth)
				return librariesIn(in, string(root), []string{"*"}, depth, librarySuffix(shared))
			}
			return newFileList(libraryListType, append(all(true), all(false)...)), nil
		},
	}
}

func depthFor(recursive bool, limit int) int {
	if recursive {
		return limit
	}
	return 0
}

// walk visits the folders under the roots breadth first, through links but each once, while visit returns true.
func walk(roots []string, depth int, visit func(folder string, entries []world.Entry) bool) {
	type identity struct{ device, inode int64 }
	seen := map[identity]bool{}
	for level := roots; len(level) > 0 && depth >= 0; depth-- {
		var next []string
		for _, folder := range level {
			status, err := world.Stat(folder, true)
			if err != nil {
				continue
			}
			id := identity{status.Device, status.Inode}
			entries, err := world.ReadDir(folder)
			if err != nil || seen[id] {
				continue
			}
			seen[id] = true
			if folder, err = world.Abs(folder); err != nil || !visit(folder, entries) {
				return
			}
			for _, entry := range entries {
				if entry.Type.IsDir() || entry.Type == fs.ModeSymlink {
					next = append(next, filepath.Join(folder, entry.Name))
				}
			}
		}
		level = next
	}
}

// find returns absolute paths, grouped by pattern and sorted within each group.
func find(in *interp.Interp, roots, patterns []string, depth int) []string {
	call := world.Call{Name: "find", Paths: roots, Args: append([]string{strconv.Itoa(depth)}, patterns...)}
	found, _ := world.Do(call, func() ([]string, error) { return findAll(in, roots, patterns, depth), nil })
	return found
}

func findAll(in *interp.Interp, roots, patterns []string, depth int) []string {
	groups := make([][]string, len(patterns))
	walk(roots, depth, func(folder string, entries []world.Entry) bool {
		for i, pattern := range patterns {
			groups[i] = append(groups[i], matchesIn(in, folder, entries, pattern)...)
		}
		return true
	})
	for _, group := range groups {
		slices.Sort(group)
	}
	return runenv.Unique(slices.Concat(groups...))
}

func matchesIn(in *interp.Interp, folder string, entries []world.Entry, pattern string) []string {
	var matches []string
	if strings.Contains(pattern, "/") {
		// It fails only once the build is cancelled.
		below, _ := stdlib.Glob(in, folder, strings.TrimLeft(pattern, "/"))
		for _, path := range below {
			matches = append(matches, filepath.Join(folder, path))
		}
		return matches
	}
	for _, entry := range entries {
		if stdlib.Fnmatch(entry.Name, pattern) {
			matches = append(matches, filepath.Join(folder, entry.Name))
		}
	}
	return matches
}

func findFiles(in *interp.Interp, a interp.Args) (interp.Value, error) {
	var root, files interp.Value
	recursive, depth := true, anyDepth
	err := in.Unpack("find", a, "root", &root, "files", &files, "recursive?", &recursive, "max_depth?", &depth)
	if err != nil {
		return nil, err
	}
	roots, err := Texts(in, root)
	if err != nil {
		return nil, err
	}
	patterns, err := Texts(in, files)
	return interp.StrList(find(in, roots, patterns, depthFor(recursive, depth))), err
}

func findFirst(in *interp.Interp, a interp.Args) (interp.Value, error) {
	var root interp.Path
	var files interp.Value
	if err := in.Unpack("find_first", a, "root", &root, "files", &files, "bfs_depth?", new(int)); err != nil {
		return nil, err
	}
	patterns, err := Texts(in, files)
	if err != nil {
		return nil, err
	}
	first, err := world.Text(world.On("find_first", string(root), patterns...), func() (string, error) {
		return firstMatch(in, string(root), patterns), nil
	})
	if first == "" {
		return interp.None, err
	}
	return interp.Str(first), err
}

func firstMatch(in *interp.Interp, root string, patterns []string) (first string) {
	walk([]string{root}, anyDepth, func(folder string, entries []world.Entry) bool {
		for _, pattern := range patterns {
			if matches := matchesIn(in, folder, entries, pattern); len(matches) > 0 {
				first = matches[0]
				return false
			}
		}
		return true
	})
	return first
}

func withSuffixes(names []string, suffixes ...string) []string {
	var patterns []string
	for _, name := range names {
		for _, suffix := range suffixes {
			patterns = append(patterns, name+"."+suffix)
		}
	}
	return patterns
}

func headersIn(in *interp.Interp, root string, names []string, depth int) []string {
	patterns := withSuffixes(names, "h", "hpp", "hxx", "hh", "H", "txx", "tcc", "icc", "mod", "inc")
	return find(in, []string{root}, patterns, depth)
}

// usualLibraryFolders are below a prefix. Debian keeps the system's libraries in the last. A search of all
// of /usr would take seconds for each, and could find those for other processors.
func usualLibraryFolders(root string) []string {
	folders := []string{"lib", "lib64"}
	processor := map[string]string{"amd64": "x86_64", "arm64": "aarch64", "ppc64le": "powerpc64le"}[runtime.GOARCH]
	if runenv.IsSystemPath(root) {
		folders = append(folders, "lib/"+processor+"-linux-gnu")
	}
	return folders
}

func librarySuffix(shared bool) string {
	if shared {
		return "so"
	}
	return "a"
}

// librariesIn returns those with the first suffix that any has. It searches deeper only if the
// usual folders have no match, and then once for all suffixes.
func librariesIn(in *interp.Interp, root string, names []string, depth int, suffixes ...string) []string {
	anywhere := sync.OnceValue(func() []string {
		return find(in, []string{root}, withSuffixes(names, suffixes...), depth)
	})
	var usualFolders []string
	if depth > 0 {
		usualFolders = usualLibraryFolders(root)
	}
	for _, suffix := range suffixes {
		patterns := withSuffixes(names, suffix)
		for _, folder := range usualFolders {
			if found := find(in, []string{filepath.Join(root, folder)}, patterns, 0); len(found) > 0 {
				return found
			}
		}
		isOtherKind := func(path string) bool { return !strings.HasSuffix(path, "."+suffix) }
		if found := slices.DeleteFunc(slices.Clone(anywhere()), isOtherKind); len(found) > 0 {
			return found
		}
	}
	return nil
}

func findHeaders(in *interp.Interp, a interp.Args) (interp.Value, error) {
	var (
		headers   interp.Value
		root      interp.Path
		recursive bool
	)
	if err := in.Unpack("find_headers", a, "headers", &headers, "root", &root, "recursive?", &recursive); err != nil {
		return nil, err
	}
	names, err := Texts(in, headers)
	return newFileList(headerListType, headersIn(in, string(root), names, depthFor(recursive, anyDepth))), err
}

func findLibraries(in *interp.Interp, a interp.Args) (interp.Value, error) {
	var (
		libraries interp.Value
		root      interp.Path
		recursive bool
	)
	shared, depth := true, anyDepth
	err := in.Unpack("find_libraries", a, "libraries", &libraries, "root", &root, "shared?", &shared,
		"recursive?", &recursive, "runtime?", new(bool), "max_depth?", &depth)
	if err != nil {
		return nil, err
	}
	names, err := Texts(in, libraries)
	found := librariesIn(in, string(root), names, depthFor(recursive, depth), librarySuffix(shared))
	return newFileList(libraryListType, found), err
}

func findSystemLibraries(in *interp.Interp, a interp.Args) (interp.Value, error) {
	var libraries interp.Value
	shared := true
	if err := in.Unpack("find_system_libraries", a, "libraries", &libraries, "shared?", &shared); err != nil {
		return nil, err
	}
	names, err := Texts(in, libraries)
	var files []string
	for _, name := range names {
		systemFolders := []string{"/lib64", "/lib", "/usr/lib64", "/usr/lib", "/usr/local/lib64", "/usr/local/lib"}
		for _, root := range systemFolders {
			if found := librariesIn(in, root, []string{name}, anyDepth, librarySuffix(shared)); len(found) > 0 {
				files = append(files, found...)
				break
			}
		}
	}
	return newFileList(libraryListType, files), err
}
