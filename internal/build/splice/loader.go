package splice

import (
	"context"
	"path"
	"slices"
	"strings"

	"rcache/buildcache"
	"rcache/spec"
)

// A loader finds libraries as the dynamic loader would, once a spliced package
// is installed with all that it needs. It reads packages as it comes to them.
type loader struct {
	ctx     context.Context
	splicer *Splicer
	check   *check
	machine *contents // all that is in no package

	err error // the first failure to read a package
}

func (s *Splicer) newLoader(ctx context.Context, c *check) *loader {
	machine, _ := s.contents.Try(contentsKey{}, func() (*contents, error) { return &contents{prefix: "/"}, nil })
	return &loader{ctx: ctx, splicer: s, check: c, machine: machine}
}

// nodeAt returns the package of the spliced graph that a prefix in any of its files leads to, or nil.
func (l *loader) nodeAt(prefix buildcache.Prefix) *spec.Node {
	if counterpart := l.check.counterparts[prefix.Hash]; counterpart != nil {
		return counterpart
	}
	if i := slices.IndexFunc(l.check.closure, func(n *spec.Node) bool { return n.Name == prefix.Name }); i >= 0 {
		return l.check.closure[i]
	}
	return nil
}

// replacementAt returns nil for a node that has replaced none.
func (l *loader) replacementAt(node *spec.Node) *contents {
	for _, change := range l.check.changes {
		if node != nil && change.now != nil && change.now.Hash == node.Hash {
			return change.is
		}
	}
	return nil
}

func (l *loader) contentsOf(node *spec.Node) *contents {
	if replacement := l.replacementAt(node); replacement != nil {
		return replacement
	}
	c, err := l.splicer.contentsOf(l.ctx, node, false)
	if l.err == nil {
		l.err = err
	}
	return c
}

// A folder is one place where a file looks for libraries.
type folder struct {
	node  *spec.Node // nil in the file's own package, and outside all packages
	below string
	isOwn bool
}

// folderOf places a path that a file names.
func (l *loader) folderOf(user *object, name string) folder {
	for _, origin := range []string{"$ORIGIN", "${ORIGIN}"} {
		if rest, isRelative := strings.CutPrefix(name, origin); isRelative {
			return folder{below: path.Join(path.Dir(user.path), rest), isOwn: true}
		}
	}
	prefix, below := user.owner.locate(name)
	switch {
	case prefix.Path == "":
		return folder{below: name}
	case prefix.Role == buildcache.OwnPrefix:
		return folder{below: below, isOwn: true}
	}
	if node := l.nodeAt(prefix); node != nil {
		return folder{node: node, below: below}
	}
	if prefix.Role == buildcache.ExternalPrefix {
		return folder{below: path.Join(prefix.Place(), below)}
	}
	return folder{} // its package is not installed
}

func (l *loader) lookIn(user *object, f folder, name string) *object {
	owner := l.machine
	switch {
	case f.isOwn:
		owner = user.owner
	case f.node != nil:
		owner = l.contentsOf(f.node)
	case !path.IsAbs(f.below):
		return nil
	}
	if owner == nil {
		return nil
	}
	if found := owner.at(path.Join(f.below, name)); found.suits(user) {
		return found
	}
	return nil
}

// find returns the library that a file gets for a name, or nil.
func (l *loader) find(user *object, name string) *object {
	if strings.Contains(name, "/") {
		return l.lookIn(user, l.folderOf(user, name), "")
	}
	var folders []folder
	for _, entry := range user.searchPath() {
		folders = append(folders, l.folderOf(user, entry))
	}
	// A file that names no package relies on the RPATH of a program, or on the run environment.
	if !slices.ContainsFunc(folders, func(f folder) bool { return f.node != nil }) {
		folders = append(folders, folder{isOwn: true, below: "lib"}, folder{isOwn: true, below: "lib64"})
		for _, node := range l.check.closure {
			folders = append(folders, folder{node: node, below: "lib"}, folder{node: node, below: "lib64"})
		}
	}
	// To search the replacements first mostly spares the reading of any other package.
	isOther := func(f folder) bool { return l.replacementAt(f.node) == nil }
	folders = append(slices.DeleteFunc(slices.Clone(folders), isOther), folders...)
	for _, system := range systemFolders() {
		folders = append(folders, folder{below: system})
	}
	for _, f := range folders {
		if found := l.lookIn(user, f, name); found != nil {
			return found
		}
	}
	return nil
}

// searchPath returns the folders that the file itself names.
func (o *object) searchPath() []string {
	if o.RunPath != nil {
		return o.RunPath
	}
	return o.RPath
}

// scope lists all the libraries that are loaded with a file, in the order in which symbols are looked up.
func (l *loader) scope(user *object) []*object {
	loaded := []*object{user}
	isLoaded := map[string]bool{}
	for i := 0; i < len(loaded); i++ {
		for _, name := range loaded[i].Needed {
			if isLoaded[name] {
				continue
			}
			found := l.find(loaded[i], name)
			if found == nil && i > 0 {
				found = l.find(user, name)
			}
			if found != nil {
				isLoaded[name] = true
				loaded = append(loaded, found)
			}
		}
	}
	return loaded[1:]
}

// anyHostDefines reports whether some program or library of the graph has a symbol, as one that loads plugins would.
func (l *loader) anyHostDefines(use symbol, user *object) bool {
	if user.isProgram() {
		return false
	}
	hosts := []*contents{user.owner}
	for _, node := range l.check.closure {
		hosts = append(hosts, l.contentsOf(node))
	}
	return slices.ContainsFunc(hosts, func(host *contents) bool {
		if host == nil {
			return false
		}
		found, _ := provider(host.objects, use, user)
		return found != nil
	})
}
