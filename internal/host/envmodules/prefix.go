package envmodules

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"rcache/buildcache/runenv"
)

// PrefixOf returns where the software of the last few of some steps is installed, or "" if they do not tell.
// The last module that tells is taken, as those before it are as a rule what it needs.
func PrefixOf(steps []Step, last int) string {
	for i := len(steps) - 1; i >= len(steps)-last; i-- {
		if prefix := declaredPrefix(steps[i]); prefix != "" {
			return prefix
		}
		if prefix := likeliestPrefix(steps[i], steps[:i]); prefix != "" {
			return prefix
		}
	}
	return ""
}

// declaredPrefix reads a variable that bears the module's name, such as CRAY_MPICH_DIR for cray-mpich/8.1.
func declaredPrefix(step Step) string {
	name := step.Module
	if strings.Contains(name, "/") {
		name = path.Base(path.Dir(name))
	}
	name = strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
	short := strings.TrimPrefix(name, "CRAY_")
	easyBuilds := "EBROOT" + strings.ReplaceAll(name, "_", "MIN")
	for _, variable := range []string{
		name + "_DIR", name + "_PREFIX", name + "_ROOT", name + "_HOME", easyBuilds, short + "_DIR", short + "_ROOT",
	} {
		for _, op := range step.Changes {
			if op.Name == variable && isPrefix(op.Value) {
				return filepath.Clean(op.Value)
			}
		}
	}
	return ""
}

// usualFolders has, for each search path, the folders below a prefix that it names.
var usualFolders = map[string][]string{
	"PATH":                 {"bin"},
	"LD_LIBRARY_PATH":      {"lib", "lib64"},
	"CRAY_LD_LIBRARY_PATH": {"lib", "lib64"},
	"LIBRARY_PATH":         {"lib", "lib64"},
	"CPATH":                {"include"},
	"MANPATH":              {"share/man", "man"},
	"PKG_CONFIG_PATH":      {"lib/pkgconfig", "lib64/pkgconfig", "share/pkgconfig"},
	"CMAKE_PREFIX_PATH":    nil,
}

// likeliestPrefix returns the prefix that a step adds to the most search paths.
// Among equals it takes the one that comes first in them, as a module puts itself before what it loads.
func likeliestPrefix(step Step, earlier []Step) (best string) {
	votes := map[string]int{}
	for _, op := range slices.Backward(step.Changes) {
		folders, isSearchPath := usualFolders[op.Name]
		if !isSearchPath || op.Kind == runenv.RemovePath {
			continue
		}
		for _, folder := range filepath.SplitList(op.Value) {
			if hasFolder(earlier, op.Name, folder) {
				continue
			}
			prefix := withoutFolder(filepath.Clean(folder), folders)
			votes[prefix]++
			if isPrefix(prefix) && votes[prefix] > votes[best] {
				best = prefix
			}
		}
	}
	return best
}

func hasFolder(steps []Step, variable, folder string) bool {
	names := func(op runenv.Op) bool {
		return op.Name == variable && slices.Contains(filepath.SplitList(op.Value), folder)
	}
	return slices.ContainsFunc(steps, func(step Step) bool { return slices.ContainsFunc(step.Changes, names) })
}

func withoutFolder(path string, folders []string) string {
	for _, folder := range folders {
		if prefix, ok := strings.CutSuffix(path, "/"+folder); ok {
			return prefix
		}
	}
	return path
}

func isPrefix(value string) bool { return filepath.IsAbs(value) && !strings.Contains(value, ":") }
