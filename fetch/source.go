// Package fetch gets source code from upstream or from mirrors in Spack's
// layout, checks it against its digest, and unpacks it.
package fetch

import (
	"context"
	"crypto/sha1" //nolint:gosec // Spack names sparse checkouts by SHA-1; it protects nothing.
	"encoding/hex"
	"fmt"
	"path"
	"strings"

	"rcache/cache"
	"rcache/spec"
	"rcache/verify"
)

// Kind says how a source is got from upstream.
type Kind string

// The kinds of source. A checkout of any repository is kept as a tar.gz.
const (
	Download   Kind = "url"
	Git        Kind = "git"
	Subversion Kind = "svn"
	Mercurial  Kind = "hg"
	CVS        Kind = "cvs"
)

// Source describes one file of a mirror: a package's code, a resource or a patch.
type Source struct {
	Kind Kind
	// Name is the readable place in a mirror, without a suffix: see ReadableName.
	Name string
	// URLs are the upstream candidates, tried in order. A repository has one.
	URLs []string

	// Digest is the hex digest of a download; its length gives the algorithm.
	Digest string
	// ModuleSum stands in place of Digest for a Go module's file, as go.sum has it. Extension is then zip or mod.
	ModuleSum string
	// Extension replaces the archive suffix that the first URL suggests.
	Extension string
	// NoExpand marks a download that is used as it is, not unpacked.
	NoExpand bool
	// Cookie and Authorization are sent to the upstream host, as the headers of those names.
	Cookie, Authorization string
	// FindURL, if set, gives the upstream URL of a source that has none. It is called only if that is needed.
	FindURL func(context.Context) (string, error)
	// Search, if set, gives more URLs once all others have failed.
	Search *Search
	// Instructions tell the user how to get a file that needs a manual download.
	Instructions string
	// Readers are those who may read its copies in the download cache.
	Readers cache.Readers

	Commit   string // git
	Tag      string // git
	Branch   string // git, cvs
	Revision string // svn, hg
	Date     string // cvs

	// Submodules asks for git submodules: those in SubmodulePaths, or else all.
	Submodules     bool
	SubmodulePaths []string
	// DeleteSubmodules are removed from a git checkout.
	DeleteSubmodules []string
	// SparsePaths limit a git checkout to these folders and the top-level files.
	SparsePaths []string
	// FullHistory keeps a git repository's history and tags in the checkout.
	FullHistory bool
}

// Search describes web pages that may link to a download.
type Search struct {
	Pages []string
	// Depth is how many levels of folders below each page are read.
	Depth int
}

// ReadableName returns the Source.Name of a package's code (item is the
// package's name) or of one of its resources (item is the resource's name).
func ReadableName(pkg, item, version string) string {
	return pkg + "/" + spec.FileName(item+"-"+version)
}

// PatchSource returns the source of a patch that package owner declares by
// URL. archiveSHA256 is empty unless the download is compressed.
func PatchSource(owner, url, sha256, archiveSHA256 string) Source {
	s := Source{Kind: Download, URLs: []string{url}, Digest: archiveSHA256}
	if archiveSHA256 == "" {
		s.Digest = sha256
		s.NoExpand = true
	}
	s.Name = ReadableName(owner, path.Base(RedactExceptSelectors(url)), s.Digest[:min(7, len(s.Digest))])
	return s
}

// URL returns the first upstream candidate, or "" if there is none.
func (s Source) URL() string {
	if len(s.URLs) == 0 {
		return ""
	}
	return s.URLs[0]
}

// Pinned reports whether the source names content that cannot change upstream.
func (s Source) Pinned() bool {
	return s.Digest != "" || s.ModuleSum != "" || s.Commit != "" || s.Revision != "" || s.Date != ""
}

// FileName returns the name that a build knows the source's file by.
func (s Source) FileName() string {
	if s.Kind != Download {
		return s.checkoutName() + ".tar.gz"
	}
	url := RedactExceptSelectors(s.URL())
	base := withoutQuery(url)
	name := strings.ReplaceAll(base[strings.LastIndexByte(base, '/')+1:]+url[len(base):], "/", "_")
	if name == "" || name[0] == '.' {
		return "_" + strings.TrimPrefix(name, ".")
	}
	return name
}

// checkoutName returns the folder that a repository's own program would check it out to.
func (s Source) checkoutName() string {
	url := strings.TrimRight(strings.TrimSuffix(strings.TrimRight(withoutQuery(s.URL()), "/"), ".git"), "/")
	if name := strings.TrimLeft(url[strings.LastIndexAny(url, "/:=")+1:], "."); name != "" {
		return name
	}
	return "source"
}

// Paths are the places of a source in a mirror, relative to its root.
type Paths struct {
	// Object is where the file is stored and looked for.
	Object string
	// Alias is the readable name. It equals Object for a source that has
	// neither a digest nor a revision.
	Alias string
	// Exact is where a git checkout goes if Object holds one that does not serve, as Spack gives
	// all checkouts of a commit one path. It is empty for other sources.
	Exact string
}

// Paths returns where Spack's mirror layout puts the source. It fails for an
// archive whose kind cannot be told from its URL.
func (s Source) Paths() (Paths, error) {
	suffix, err := s.suffix()
	if err != nil {
		return Paths{}, err
	}
	if suffix != "" {
		suffix = "." + suffix
	}
	p := Paths{Object: s.Name + suffix, Alias: s.Name + suffix}
	if id := s.mirrorID(); id != "" {
		p.Object = "_source-cache/" + id + suffix
	}
	for _, name := range []*string{&p.Object, &p.Alias} {
		if strings.Contains("/"+*name+"/", "/../") {
			return Paths{}, fmt.Errorf("the mirror path %q leaves its folder", *name)
		}
		*name = path.Clean(*name)
	}
	if s.Kind == Git && s.Commit != "" {
		p.Exact = s.withOptions(p.Object)
	}
	return p, nil
}

// withOptions adds to a path a digest of the options that decide what a checkout holds.
func (s Source) withOptions(object string) string {
	options := fmt.Appendf(nil, "%t %q %q %t", s.Submodules, s.SubmodulePaths, s.DeleteSubmodules, s.FullHistory)
	return object + "." + verify.Sum(options).Hex()[:12] + ".tar.gz"
}

func (s Source) suffix() (string, error) {
	switch {
	case s.Extension != "":
		return s.Extension, nil
	case s.Kind != Download:
		return "tar.gz", nil
	case s.NoExpand:
		return "", nil
	}
	if suffix := ArchiveSuffix(s.URL()); suffix != "" {
		return suffix, nil
	}
	// Spack does not know these, so its recipes must state them.
	for _, suffix := range []string{"tar.lz", "tar.zst", "7z"} {
		if strings.HasSuffix(withoutQuery(s.URL()), "."+suffix) {
			return suffix, nil
		}
	}
	const advice = "give extension= or expand=False in the recipe"
	return "", fmt.Errorf("cannot tell what kind of archive %s is; %s", Redact(s.URL()), advice)
}

// mirrorID names the source by its content, or is empty if nothing does.
func (s Source) mirrorID() string {
	switch {
	case s.ModuleSum != "":
		return s.moduleID()
	case s.Kind == Download && len(s.Digest) >= 2:
		return "archive/" + s.Digest[:2] + "/" + s.Digest
	case s.Kind == Git && s.Commit != "":
		id := "git/" + urlPath(s.URL()) + "/" + s.Commit
		if len(s.SparsePaths) > 0 {
			sum := sha1.Sum([]byte(strings.Join(s.SparsePaths, "_"))) //nolint:gosec // See the import.
			id += "_" + hex.EncodeToString(sum[:])
		}
		return id
	case (s.Kind == Subversion || s.Kind == Mercurial) && s.Revision != "":
		return string(s.Kind) + "/" + urlPath(s.URL()) + "/" + s.Revision
	case s.Kind == CVS && (s.Branch != "" || s.Date != ""):
		root := s.URL()
		_, folder, _ := strings.Cut(root[strings.LastIndexByte(root, ':')+1:], "/")
		id := "cvs/" + folder
		if s.Branch != "" {
			id += "%branch=" + s.Branch
		}
		if s.Date != "" {
			id += "%date=" + s.Date
		}
		return id
	}
	return ""
}
