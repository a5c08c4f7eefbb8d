package replay

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"rcache/buildcache/runenv"
	"rcache/internal/disk"
	"rcache/internal/python/world"
)

// This file finds the files of the machine that a call names, since a path says nothing of content.

// inRepository finds a masked path in a recipe repository, as far as the folder of a package if it names one.
var inRepository = regexp.MustCompile(`\x00rcache<repository \d+>(/packages/[\w.+-]+)?`)

// searchOption is the end of an option that has a compiler search the folder that follows.
var searchOption = regexp.MustCompile(`(^|[\s=,'"])-(I|L|isystem) ?$`)

// searchVariables list folders in which programs look for what they run or read.
const searchVariables = `ACLOCAL_PATH CMAKE_INCLUDE_PATH CMAKE_LIBRARY_PATH CMAKE_PREFIX_PATH CPATH CPLUS_INCLUDE_PATH
	C_INCLUDE_PATH LD_LIBRARY_PATH LIBRARY_PATH PATH PERL5LIB PKG_CONFIG_LIBDIR PKG_CONFIG_PATH PYTHONPATH R_LIBS`

// stampsOf describes the files outside the build that a change names.
func (m *masks) stampsOf(call world.Call, variables []string) (parts []part) {
	add := func(path, stamp string) {
		p := part{stampPart, "", m.mask(path) + "\n" + stamp}
		if stamp != "" && !slices.Contains(parts, p) {
			parts = append(parts, p)
		}
	}
	if call.Copies && m.zoneOf(call.Paths[:1]) == outside {
		add(call.Paths[0], stampTree(call.Paths[0]))
	}
	for _, folder := range slices.Concat(m.searchedFolders(variables), handedFolders(call)) {
		if filepath.IsAbs(folder) && m.zoneOf([]string{folder}) == outside {
			add(folder, m.stampMention(mention{path: folder, isSearched: true}))
		}
	}
	for _, text := range slices.Concat(call.Paths, call.Args, variables) {
		masked := m.mask(text)
		for _, mention := range mentionsIn(masked) {
			if m.zoneOf([]string{mention.path}) == outside {
				add(mention.path, m.stampMention(mention))
			}
		}
		for _, inRepo := range inRepository.FindAllString(masked, -1) {
			folder := m.unmasker.Replace(inRepo)
			add(folder, stampTree(folder))
		}
	}
	return parts
}

// searchedFolders leaves out those of the caller's PATH, where only the common tools count.
func (m *masks) searchedFolders(variables []string) (folders []string) {
	names := strings.Fields(searchVariables)
	for _, variable := range variables {
		if name, value, _ := strings.Cut(variable, "="); slices.Contains(names, name) {
			folders = append(folders, filepath.SplitList(value)...)
		}
	}
	inherited := filepath.SplitList(m.Inherited["PATH"])
	return slices.DeleteFunc(folders, func(folder string) bool { return slices.Contains(inherited, folder) })
}

// handedFolders returns the paths whose content a call may take whole:
// a program's working folder and its arguments, or the target of a link.
func handedFolders(call world.Call) (paths []string) {
	switch call.Name {
	case world.RunProgram:
		paths = slices.Concat(call.Paths[:1], call.Args)
	case world.MakeLink:
		paths = slices.Clone(call.Args)
	}
	// The likes of /tmp and /etc are named as places for later.
	return slices.DeleteFunc(paths, func(path string) bool { return filepath.Dir(filepath.Clean(path)) == "/" })
}

// A mention is what looks like an absolute path in an argument or a variable.
type mention struct {
	path       string
	isSearched bool // as after -I
}

// mentionsIn takes a masked text, in which the paths of the build no longer start with a slash.
func mentionsIn(text string) (mentions []mention) {
	const separators = " \t\n=:,;'\"`()<|&@"
	const longestOption = len(" -isystem ")
	// A path with spaces in it can only be a whole argument, or the value of one.
	if value := text[strings.LastIndexByte(text, '=')+1:]; filepath.IsAbs(value) {
		mentions = append(mentions, mention{path: value})
	}
	for end := 0; ; {
		slash := strings.IndexByte(text[end:], '/')
		if slash < 0 {
			return mentions
		}
		start := end + slash
		end = len(text)
		if length := strings.IndexAny(text[start:], separators+">"); length >= 0 {
			end = start + length
		}
		isSearched := searchOption.MatchString(text[max(0, start-longestOption):start])
		if isSearched || start == 0 || strings.IndexByte(separators, text[start-1]) >= 0 {
			mentions = append(mentions, mention{text[start:end], isSearched})
		}
	}
}

// stampMention returns "" unless it is a file, a folder that is searched, or the prefix of a library.
// Other folders, such as /var, are named as places for later, and change all the time.
func (m *masks) stampMention(named mention) string {
	if stamp := stampFile(named.path); stamp != "" {
		return stamp
	}
	folder := filepath.Clean(named.path)
	if m.isAmongFacts(folder) || !named.isSearched && !disk.Resolves(filepath.Join(folder, "include")) {
		return ""
	}
	if m.folderStamps[folder] == "" {
		m.folderStamps[folder] = stampTree(folder)
	}
	return m.folderStamps[folder]
}

// isAmongFacts reports whether a folder is one of the system's own, or a part of an external.
func (m *masks) isAmongFacts(folder string) bool {
	covered := slices.DeleteFunc(slices.Clone(m.Externals), runenv.IsSystemPath)
	covered = append(covered, "/usr/include", "/usr/lib", "/usr/lib64", "/lib", "/lib64")
	holdsFolder := func(above string) bool { return isBelow(folder, above) }
	return runenv.IsSystemPath(folder) || slices.ContainsFunc(covered, holdsFolder)
}
