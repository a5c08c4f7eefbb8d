// Package bundle packs what an offline site needs into one file, and unpacks
// that into an environment. docs/other-formats.md specifies what is stored.
package bundle

import (
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/internal/config"
	"rcache/internal/text/yamltext"
	"rcache/verify"
)

const (
	format           = 1
	formatWithDeltas = 2 // the first release would extract entries that have no archive
	largestContents  = 256 << 20
)

// The places in a bundle, and in the folder that it is extracted to.
const (
	contentsFile    = "bundle.json"
	environmentFile = "spack.yaml"
	cacheFolder     = "rcache/"
	mirrorFolder    = "mirror/"
	deltasFolder    = "deltas/" // only in a bundle

	LockFile      = "spack.lock"
	ProgramFile   = "bin/rcache"
	ConfigFolder  = "config/"
	RecipesFolder = "repos/"
)

// places are those that an extraction writes.
var places = []string{
	contentsFile, environmentFile, LockFile, ProgramFile, ConfigFolder, RecipesFolder, mirrorFolder, cacheFolder,
}

// Contents says what a bundle holds, and what it leaves out because the site has it.
type Contents struct {
	Format  int       `json:"rcache_bundle"`
	Created time.Time `json:"created"`
	Specs   []string  `json:"specs,omitempty"`
	Repos   []string  `json:"repos,omitempty"` // folders, the first winning
	Views   []View    `json:"views,omitempty"`
	Entries []Entry   `json:"entries,omitempty"`
	Files   []File    `json:"files,omitempty"`
}

// An Entry is a binary or a withdrawal.
type Entry struct {
	buildcache.Ref
	Revision int           `json:"revision,omitempty"`
	Key      string        `json:"key,omitempty"`     // of the pointer
	Digest   verify.Digest `json:"digest,omitzero"`   // of the pointer
	Manifest verify.Digest `json:"manifest,omitzero"` // stands for those three if only a site file told of it
	Archive  verify.Digest `json:"archive,omitzero"`
	// Original is the digest that the pointer had in its cache, if the bundle holds a delta in place of the archive.
	Original verify.Digest `json:"original,omitzero"`
	Omitted  bool          `json:"omitted,omitempty"`
}

// A File is anything outside the binary cache.
type File struct {
	Path       string        `json:"path"`
	Size       int64         `json:"size"`
	Digest     verify.Digest `json:"digest"`
	Executable bool          `json:"executable,omitempty"`
	Packages   []string      `json:"packages,omitempty"` // those that need a source
	Omitted    bool          `json:"omitted,omitempty"`
	Delta      *FileDelta    `json:"delta,omitempty"` // the bundle holds that in its place
}

// A Kind says what something in a bundle is.
type Kind string

// The kinds.
const (
	Binary     Kind = "binary"
	Withdrawal Kind = "withdrawal"
	Source     Kind = "source"
	Recipe     Kind = "recipe"
	Lock       Kind = "lock"
	Config     Kind = "config"
	Program    Kind = "rcache"
	Part       Kind = "bundle" // a file of the bundle itself
)

// kind is "" for a path that has no place in a bundle. Nothing that sets trust,
// such as a mirrors.yaml, has one.
func (f File) kind() Kind {
	section, isYAML := strings.CutSuffix(strings.TrimPrefix(f.Path, ConfigFolder), ".yaml")
	switch {
	case !fs.ValidPath(f.Path):
	case f.Path == LockFile:
		return Lock
	case f.Path == ProgramFile:
		return Program
	case strings.HasPrefix(f.Path, mirrorFolder):
		return Source
	case strings.HasPrefix(f.Path, RecipesFolder):
		return Recipe
	case strings.HasPrefix(f.Path, ConfigFolder) && isYAML && slices.Contains(config.PortableSections[:], section):
		return Config
	}
	return ""
}

// describes reports a file that says what to build. Those of one bundle belong together.
func (f File) describes() bool { return f.kind() == Lock || f.kind() == Recipe || f.kind() == Config }

func (f File) sameAs(other File) bool {
	return f.Digest == other.Digest && f.Executable == other.Executable
}

func (f File) mode() fs.FileMode {
	if f.Executable {
		return 0o777
	}
	return 0o666
}

// readContents reads the description in a bundle, or in a folder that one was
// extracted to. Its digest covers all files and pointers.
func readContents(ctx context.Context, from cache.Store) (*Contents, verify.Digest, error) {
	data, err := cache.ReadAll(ctx, from, contentsFile, largestContents)
	if err != nil {
		return nil, verify.Digest{}, err
	}
	c, err := parseContents(data)
	if err != nil {
		return nil, verify.Digest{}, fmt.Errorf("%s: %w", from.Location(contentsFile), err)
	}
	return c, verify.Sum(data), nil
}

func parseContents(data []byte) (*Contents, error) {
	var c Contents
	err := json.Unmarshal(data, &c)
	switch {
	case c.Format > formatWithDeltas:
		const message = "it has format %d, and this rcache reads up to format %d; upgrade rcache"
		return nil, fmt.Errorf(message, c.Format, formatWithDeltas)
	case err != nil:
		return nil, err
	case c.Format < format:
		return nil, fmt.Errorf("it does not describe a bundle of format %d", format)
	}
	for _, dir := range c.Repos {
		if (File{Path: dir}).kind() != Recipe {
			return nil, fmt.Errorf("its repository %q is not under %s", dir, RecipesFolder)
		}
	}
	for _, v := range c.Views {
		if err := v.checkRoot(); err != nil {
			return nil, err
		}
	}
	c.Files = slices.DeleteFunc(c.Files, func(f File) bool { return f.kind() == "" }) // a later release may add kinds
	for _, f := range c.Files {
		if f.Digest.IsZero() || f.Size < 0 {
			return nil, fmt.Errorf("it has no digest or no size for %q", f.Path)
		}
		if d := f.Delta; d != nil && (d.Digest.IsZero() || d.From.IsZero() || (File{Path: d.Base}).kind() != Source) {
			return nil, fmt.Errorf("it has no digest or no base for the delta of %q", f.Path)
		}
	}
	return &c, nil
}

func (c *Contents) encode() ([]byte, error) {
	slices.SortStableFunc(c.Entries, func(a, b Entry) int {
		return strings.Compare(a.Name+" "+a.Hash, b.Name+" "+b.Hash)
	})
	slices.SortFunc(c.Files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	data, err := json.MarshalIndent(c, "", " ")
	return append(data, '\n'), err
}

// environment returns the spack.yaml of the extracted folder.
func (c *Contents) environment() ([]byte, error) {
	type mirror struct {
		URL            string
		Source, Binary bool
	}
	var file struct {
		Spack struct {
			Specs   []string
			Include []string `yaml:",omitempty"`
			Repos   []string `yaml:",omitempty"`
			Mirrors map[string]mirror
			View    map[string]View `yaml:",omitempty"`
		}
	}
	env := &file.Spack
	env.Specs, env.Repos, env.View = c.Specs, c.Repos, map[string]View{}
	for _, v := range c.Views {
		env.View[v.Name] = v
	}
	env.Mirrors = map[string]mirror{
		"bundle":         {URL: ".", Binary: true},
		"bundle-sources": {URL: mirrorFolder, Source: true},
	}
	if slices.ContainsFunc(c.Files, func(f File) bool { return f.kind() == Config }) {
		env.Include = []string{ConfigFolder}
	}
	text, err := yamltext.Marshal(file)
	return append([]byte("# Each `rcache bundle extract` writes this file anew.\n"), text...), err
}
