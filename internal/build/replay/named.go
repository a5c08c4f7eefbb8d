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
