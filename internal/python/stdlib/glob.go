package stdlib

import (
	"cmp"
	"slices"
	"strings"

	py "rcache/internal/python/interp"
	"rcache/internal/python/world"
)

func defineFnmatch(m module) {
	match := binary("name", "pat", func(_ call, name, pattern py.Path) (py.Value, error) {
		return py.Bool(Fnmatch(string(name), string(pattern))), nil
	})
	m.functions(functions{
		"fnmatch":     match,
		"fnmatchcase": match,
		"filter": binary("names", "pat", func(_ call, names []string, pattern string) (py.Value, error) {
			return py.StrList(slices.DeleteFunc(names, func(name string) bool { return !Fnmatch(name, pattern) })), nil
		}),
	})
}

// Fnmatch is fnmatch.fnmatch. Unlike in path.Match, "*" matches a slash, a
// backslash is ordinary, and no pattern is malformed.
func Fnmatch(name, pattern string) bool {
	text, pat := []rune(name), []rune(pattern)
	// After a mismatch, the last star takes one more character.
	starText, starPat := 0, -1
	for t, p := 0, 0; t < len(text) || p < len(pat); {
		if p < len(pat) && pat[p] == '*' {
			p++
			starText, starPat = t, p
			continue
		}
		if t < len(text) && p < len(pat) {
			if ok, size := matchOne(text[t], pat[p:]); ok {
				t, p = t+1, p+size
				continue
			}
		}
		if starPat < 0 || starText == len(text) {
			return false
		}
		starText++
		t, p = starText, starPat
	}
	return true
}

// matchOne matches c against the first item of pat, whose size it returns.
func matchOne(c rune, pat []rune) (ok bool, size int) {
	negated := len(pat) > 1 && pat[1] == '!'
	first := 1
	if negated {
		first++
	}
	if pat[0] != '[' || first >= len(pat) || !slices.Contains(pat[first+1:], ']') {
		return pat[0] == '?' || pat[0] == c, 1
	}
	end := first + 1 + slices.Index(pat[first+1:], ']')
	for set := pat[first:end]; len(set) > 0; set = set[1:] {
		low := set[0]
		if len(set) > 2 && set[1] == '-' {
			set = set[2:]
		}
		ok = ok || low <= c && c <= set[0]
	}
	return ok != negated, end + 1
}

func defineGlob(m module) {
	m.functions(functions{
		"glob": globList,
		"iglob": func(c call) (py.Value, error) {
			list, err := globList(c)
			if err != nil {
				return nil, err
			}
			return c.in.Iter(list)
		},
		"escape":    pathText(strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]").Replace),
		"has_magic": pathTest(hasWildcard),
	})
}

func hasWildcard(pattern string) bool { return strings.ContainsAny(pattern, "*?[") }

func globList(c call) (py.Value, error) {
	var pattern py.Path
	g := globber{in: c.in}
	if err := c.unpack("pathname", &pattern, "*", nil,
		"root_dir?", &g.root, "recursive?", &g.recursive, "include_hidden?", &g.hidden); err != nil {
		return nil, err
	}
	paths, err := g.glob(string(pattern))
	return py.StrList(paths), err
}

// Glob is glob.glob, with the entries of each directory in order. A relative pattern and
// its matches start from root, which is no pattern itself, or from the working directory if that is "".
func Glob(in *py.Interp, root, pattern string) ([]string, error) {
	return globber{in: in, root: py.Path(root)}.glob(pattern)
}

type globber struct {
	in                *py.Interp
	root              py.Path
	recursive, hidden bool
	// skipLinks keeps "**" out of links to directories.
	skipLinks bool
}

func (g globber) glob(pattern string) ([]string, error) {
	paths, err := g.expand(pattern, false)
	return slices.DeleteFunc(paths, func(p string) bool { return p == "" }), err
}

func (g globber) locate(p string) string { return JoinPath(string(g.root), p) }

func (g globber) expand(pattern string, onlyDirs bool) (paths []string, err error) {
	dir, name := splitPath(pattern)
	parents := []string{dir}
	if hasWildcard(dir) {
		if parents, err = g.expand(dir, true); err != nil {
			return nil, err
		}
	}
	for _, parent := range parents {
		joined := JoinPath(parent, name)
		switch {
		case g.recursive && name == "**":
			if parent == "" || world.IsDir(g.locate(parent)) {
				paths, err = g.list(append(paths, JoinPath(parent, "")), parent, "*", onlyDirs, true)
			}
		case hasWildcard(name):
			paths, err = g.list(paths, parent, name, onlyDirs, false)
		case world.Exists(g.locate(joined)):
			paths = append(paths, joined)
		}
		if err != nil {
			return nil, err
		}
	}
	return paths, nil
}

// list appends the entries of dir that match, and if deep is set those below them.
func (g globber) list(paths []string, dir, pattern string, onlyDirs, deep bool) ([]string, error) {
	entries, err := readDirOrSkip(g.in, cmp.Or(g.locate(dir), "."))
	for _, e := range entries {
		if e.Name[0] == '.' && pattern[0] != '.' && !g.hidden || !Fnmatch(e.Name, pattern) {
			continue
		}
		isDir := e.Type.IsDir() || (!deep || !g.skipLinks) && leadsToDir(g.locate(dir), e)
		if isDir || !onlyDirs {
			paths = append(paths, JoinPath(dir, e.Name))
		}
		if isDir && deep {
			if paths, err = g.list(paths, JoinPath(dir, e.Name), pattern, onlyDirs, deep); err != nil {
				break
			}
		}
	}
	return paths, err
}
