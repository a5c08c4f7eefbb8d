package splice

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/internal/disk"
	"rcache/internal/parallel"
	"rcache/spec"
)

// The contents of a package are what its files say about linking. They outlast the files.
type contents struct {
	// prefixes has, by the paths in its files, the hashes that those stand for.
	prefixes []buildcache.Prefix
	// prefix is where an external is. Its files are read on demand, as it may be all of /usr.
	prefix string
	onDisk parallel.Memo[string, *object]

	objects   []*object          // of an external, only the libraries in the usual folders
	libraries []*object          // those of them that others can load
	byPath    map[string]*object // under every name that a link gives them

	types    map[string]fs.FileMode // of every path; nil for an external
	pointers []pointer

	archives   *archives // nil if it has no static library
	hasHeaders bool
}

// at returns the program or library at a path below the prefix, or nil.
func (c *contents) at(name string) *object {
	name = path.Clean("/" + name)[1:]
	if c.prefix == "" {
		return c.byPath[name]
	}
	return c.onDisk.Get(name, func(string) *object { return c.read(c.prefix, name) })
}

func (c *contents) read(dir, name string) *object {
	o := readObject(filepath.Join(dir, name))
	if o != nil {
		o.owner = c
		o.path = name
	}
	return o
}

func (c *contents) add(o *object) {
	c.objects = append(c.objects, o)
	if !o.isProgram() {
		c.libraries = append(c.libraries, o)
	}
}

// libraryFolders are where an external keeps the libraries that a link finds.
func libraryFolders(prefix string) []string {
	multiarch, _ := fs.Glob(os.DirFS(prefix), "lib/*-linux-*") // the pattern is well formed
	return append(multiarch, "lib64", "lib")
}

// readExternal returns nil for an external that is not on this machine.
func readExternal(prefix string, withArchives bool) *contents {
	if prefix == "" || !disk.Resolves(prefix) {
		return nil
	}
	c := &contents{prefix: filepath.Clean(prefix)}
	if buildcache.IsSystemPrefix(prefix) {
		return c
	}
	c.hasHeaders = disk.Resolves(filepath.Join(prefix, "include"))
	for _, folder := range libraryFolders(prefix) {
		files, _ := os.ReadDir(filepath.Join(prefix, folder)) // few have all these folders
		for _, file := range files {
			name := path.Join(folder, file.Name())
			if withArchives && strings.HasSuffix(name, ".a") {
				c.addArchive(prefix, name)
			}
			if o := c.at(name); o != nil && o.loadName() == file.Name() {
				c.add(o)
			}
		}
	}
	c.keepPublicCode()
	return c
}

// readTree describes a package that is unpacked in dir as it was built.
func readTree(dir string, prefixes []buildcache.Prefix, withArchives bool) (*contents, error) {
	c := &contents{prefixes: prefixes, byPath: map[string]*object{}, types: map[string]fs.FileMode{}}
	c.hasHeaders = disk.Resolves(filepath.Join(dir, "include"))
	links := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, file fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		c.types[name] = file.Type()
		switch {
		case file.Type() == fs.ModeSymlink:
			links[name], err = os.Readlink(filepath.Join(dir, name))
			c.pointers = append(c.pointers, pointer{name, links[name], "is a link to"})
		case !file.Type().IsRegular():
		case strings.HasSuffix(name, ".a") && withArchives:
			c.addArchive(dir, name)
		default:
			if o := c.read(dir, name); o != nil {
				c.add(o)
				c.byPath[name] = o
			} else if info, err := file.Info(); err == nil && info.Mode()&0o111 != 0 {
				c.addInterpreters(dir, name)
			}
		}
		return err
	})
	c.follow(links)
	c.keepPublicCode()
	return c, err
}

// follow gives each object the further names that symbolic links inside the package give it.
func (c *contents) follow(links map[string]string) {
	const mostLinksInARow = 8
	for range mostLinksInARow {
		added := map[string]*object{}
		for link, target := range links {
			if path.IsAbs(target) {
				prefix, below := c.locate(target)
				if prefix.Role != buildcache.OwnPrefix {
					continue
				}
				target = below
			} else {
				target = path.Join(path.Dir(link), target)
			}
			for name, o := range c.byPath {
				rest, isBelow := strings.CutPrefix(name, target)
				if isBelow && (rest == "" || rest[0] == '/') && c.byPath[link+rest] == nil {
					added[link+rest] = o
				}
			}
		}
		if len(added) == 0 {
			return
		}
		maps.Copy(c.byPath, added)
	}
}

// locate returns the package's prefix that a path in its files lies in, if any, and the rest of the path.
func (c *contents) locate(file string) (prefix buildcache.Prefix, below string) {
	file = path.Clean(file)
	for _, p := range c.prefixes {
		rest, isBelow := strings.CutPrefix(file, p.Path)
		isOfPackage := p.Hash != "" && p.Role != buildcache.CompilerPrefix
		if isBelow && isOfPackage && (rest == "" || rest[0] == '/') && len(p.Path) > len(prefix.Path) {
			prefix = p
			below = strings.TrimPrefix(rest, "/")
		}
	}
	return prefix, below
}

// unpacked calls use with an entry's files as they were built, in a folder that is gone afterwards.
func (s *Splicer) unpacked(
	ctx context.Context, entry *buildcache.Entry, use func(dir string, prefixes []buildcache.Prefix) error,
) error {
	return s.Caches.UseSound(ctx, entry, func(e *buildcache.Entry) error {
		dir, err := os.MkdirTemp("", "rcache-splice-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		prefixes, err := e.UnpackAsBuilt(ctx, dir, buildcache.Transfer{Jobs: s.Jobs})
		if err != nil {
			return err
		}
		return use(dir, prefixes)
	})
}

// contentsOf returns nil for a package whose files cannot be had: one that
// is withdrawn or in no cache, or an external that is not on this machine.
func (s *Splicer) contentsOf(ctx context.Context, node *spec.Node, withArchives bool) (*contents, error) {
	node = s.baseOf(node)
	return s.contents.Try(contentsKey{node.Hash, withArchives}, func() (c *contents, err error) {
		if node.External != nil {
			return readExternal(node.External.Prefix, withArchives), nil
		}
		entry, err := s.entry(ctx, node)
		if errors.Is(err, cache.ErrNotFound) || err == nil && entry.Withdrawn != "" {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		err = s.unpacked(ctx, entry, func(dir string, prefixes []buildcache.Prefix) error {
			c, err = readTree(dir, prefixes, withArchives)
			return err
		})
		return c, err
	})
}

type contentsKey struct {
	hash         string
	withArchives bool
}
