package pkgapi

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"rcache/fetch"
	"rcache/internal/python/interp"
	"rcache/internal/recipe"
	"rcache/spec"
)

// fetchArgs are the keywords of a version or a resource, without those that are None.
type fetchArgs []interp.KwArg

func (f fetchArgs) get(name string) interp.Value { return interp.Args{Kw: f}.Keyword(name) }

func (f fetchArgs) hasAny(names []string) bool {
	return slices.ContainsFunc(f, func(kw interp.KwArg) bool { return slices.Contains(names, kw.Name) })
}

// digestKeywords run from the weakest claim to the strongest: of several, the last counts.
var digestKeywords = [...]string{"sha256", "md5", "sha1", "sha224", "sha384", "sha512", "checksum"}

// sourceKinds lists the ways to fetch in the order in which they are considered.
// Each is named by a keyword or a class attribute, and implied by its options.
var sourceKinds = [...]struct {
	kind    fetch.Kind
	options []string
}{
	{fetch.Download, digestKeywords[:]},
	{"go", nil}, // "go get", which no fetcher supports any more
	{fetch.Git, []string{
		"commit", "tag", "branch", "submodules", "submodules_delete", "get_full_repo", "git_sparse_paths",
	}},
	{fetch.CVS, []string{"branch", "date"}},
	{fetch.Subversion, []string{"revision"}},
	{fetch.Mercurial, []string{"revision"}},
}

func isVersionKeyword(name string) bool {
	for _, k := range sourceKinds {
		if name == string(k.kind) || slices.Contains(k.options, name) {
			return true
		}
	}
	return isWord(name, "ver preferred deprecated expand extension fetch_options no_cache")
}

func withoutNone(keywords []interp.KwArg) fetchArgs {
	none := func(kw interp.KwArg) bool { return interp.IsNone(kw.Value) }
	if slices.ContainsFunc(keywords, none) {
		return slices.DeleteFunc(slices.Clone(keywords), none)
	}
	return keywords
}

func (a *API) version(d *directive, args interp.Args) error {
	if v := args.Keyword("ver"); v != nil && len(args.Pos) == 0 {
		args.Pos = []interp.Value{v}
	}
	if len(args.Pos) == 0 || len(args.Pos) > 2 {
		return interp.TypeError.Errorf("version() takes a version, perhaps a checksum, and keywords")
	}
	if len(a.body.conditions) > 0 {
		return directiveError.Errorf(`version() cannot stand in a "with when" block`)
	}
	if len(args.Pos) == 2 {
		args.Kw = append(slices.Clip(args.Kw), interp.KwArg{Name: "checksum", Value: args.Pos[1]})
	}
	keywords := withoutNone(args.Kw)
	v := recipe.Version{Pos: d.pos}
	var err error
	for _, kw := range keywords {
		switch {
		case kw.Name == "preferred":
			v.Preferred, err = a.in.Truth(kw.Value)
		case kw.Name == "deprecated":
			v.Deprecated, err = a.in.Truth(kw.Value)
		case !isVersionKeyword(kw.Name) && a.dialect() == spec.Current:
			err = interp.TypeError.Errorf("version() got an unexpected keyword argument '%s'", kw.Name)
		}
		if err != nil {
			return err
		}
	}
	if _, isFloat := args.Pos[0].(interp.Float); isFloat && a.dialect() == spec.Current {
		return directiveError.Errorf("put the version in quotes: as a number, 1.10 is 1.1")
	}
	v.Version, err = toVersion(a.in, args.Pos[0])
	d.isVersion = true
	d.apply = func(c *declarations) error { return c.addVersion(v, keywords) }
	return err
}

func (c *declarations) addVersion(v recipe.Version, args fetchArgs) error {
	if !c.HasCode && c.Dialect == spec.Current && args.hasAny(digestKeywords[:]) {
		return fmt.Errorf("%s has no code, so version %s cannot have a checksum", c.Name, v.Version)
	}
	if i := c.versionIndex(v.Version); i >= 0 {
		v.Version = c.Versions[i].Version // the first spelling stays
		c.Versions[i], c.versionArgs[i] = v, args
		return nil
	}
	c.Versions, c.versionArgs = append(c.Versions, v), append(c.versionArgs, args)
	return nil
}

func (c *declarations) versionIndex(v spec.Version) int {
	for i := range c.Versions {
		if c.Versions[i].Version.Equal(v) {
			return i
		}
	}
	return -1
}

// withdrawn reports whether the recipe's code has deleted a version from its table,
// as a fork does with those that it inherits.
func (c *declarations) withdrawn(v spec.Version) bool {
	if c.versionDict == nil {
		return false
	}
	args, _ := c.versionDict.Get(c.api.in, version{v}) // Versions always hash and compare.
	return args == nil
}

// source says where the code of a version comes from. n is its node, or nil if that is not known.
func (c *declarations) source(v spec.Version, n *spec.Node) (fetch.Source, error) {
	a := c.api
	pkg, err := c.instanceFor(a.abstract(&spec.Spec{Name: c.Name, Versions: spec.Exactly(v)}))
	if err != nil {
		return fetch.Source{}, err
	}
	args := c.argsOf(v)
	kind, err := c.kindOf(pkg, v, args)
	if err != nil {
		return fetch.Source{}, err
	}
	inherited := []string{"fetch_options"}
	if kind != fetch.Download {
		inherited = []string{string(kind), "submodules", "git_sparse_paths"}
	}
	for _, name := range inherited {
		value, err := a.in.LookupAttr(pkg, name)
		if err != nil {
			return fetch.Source{}, err
		}
		if !interp.IsNone(value) && args.get(name) == nil {
			args = append(slices.Clip(args), interp.KwArg{Name: name, Value: value})
		}
	}
	src, err := args.source(a.in, kind)
	switch {
	case err != nil:
	case kind == fetch.Download:
		err = c.completeDownload(&src, pkg, v)
	case len(src.URLs) == 0:
		err = fmt.Errorf("the recipe has no %s attribute", kind)
	case kind == fetch.Git:
		err = c.narrowCheckout(&src, args, n)
	}
	src.Name = fetch.ReadableName(c.Name, c.Name, v.String())
	return src, err
}

func (c *declarations) instanceFor(s *specValue) (pkg interp.Value, err error) {
	s.pkg, err = c.api.in.Call(c.class, s)
	return s.pkg, err
}

// narrowCheckout calls the functions that choose submodules and sparse paths. Without a node, one
// that cannot do without its package leaves the checkout whole, so that it serves every variant.
func (c *declarations) narrowCheckout(src *fetch.Source, args fetchArgs, n *spec.Node) (err error) {
	submodules, sparse := args.get("submodules"), args.get("git_sparse_paths")
	if !isFunction(submodules) && !isFunction(sparse) {
		return nil
	}
	pkg := interp.Value(interp.None)
	if n != nil {
		if pkg, err = c.instanceFor(c.api.concrete(n)); err != nil {
			return err
		}
	}
	var submodulesErr, sparseErr error
	if isFunction(submodules) {
		src.SubmodulePaths, submodulesErr = c.api.callForPaths(submodules, pkg, pkg)
		src.Submodules = len(src.SubmodulePaths) > 0 || submodulesErr != nil
	}
	if isFunction(sparse) {
		src.SparsePaths, sparseErr = c.api.callForPaths(sparse, pkg)
	}
	if n == nil {
		return nil
	}
	return errors.Join(submodulesErr, sparseErr)
}

func isFunction(v interp.Value) bool { return v != nil && interp.IsCallable(v) }

// callForPaths calls a function, or a method with self as its package.
func (a *API) callForPaths(fn, self interp.Value, args ...interp.Value) ([]string, error) {
	if method, ok := fn.(*interp.BoundMethod); ok {
		fn = &interp.BoundMethod{Self: self, Func: method.Func}
	}
	answer, err := a.in.Call(fn, args...)
	if err != nil {
		return nil, err
	}
	return oneOrMany(a.in, answer)
}

// argsOf returns the keywords of a version. A git version, declared or not, has its ref.
func (c *declarations) argsOf(v spec.Version) fetchArgs {
	ref := v.GitRef()
	if ref == "" {
		if i := c.versionIndex(v); i >= 0 && !c.withdrawn(v) {
			return c.versionArgs[i]
		}
		return nil
	}
	args := fetchArgs{{Name: "tag", Value: interp.Str(ref)}}
	if len(ref) == 40 && strings.Trim(ref, "0123456789abcdef") == "" {
		args[0].Name = "commit"
	}
	for _, kw := range c.argsOf(v.Base()) {
		if isWord(kw.Name, "git submodules git_sparse_paths") {
			args = append(args, kw)
		}
	}
	return args
}

// kindOf picks the way to fetch: one that the version names, else one that its
// options imply, else the first that the class names.
func (c *declarations) kindOf(pkg interp.Value, v spec.Version, args fetchArgs) (fetch.Kind, error) {
	if v.GitRef() != "" {
		return fetch.Git, nil
	}
	if kind := args.namedKind(); kind != "" {
		return kind, nil
	}
	if c.versionIndex(v) < 0 || c.withdrawn(v) || args.hasAny(digestKeywords[:]) {
		return fetch.Download, nil
	}
	var first fetch.Kind
	for _, k := range sourceKinds {
		attr, err := c.api.in.LookupAttr(pkg, string(k.kind))
		switch {
		case err != nil:
			return "", err
		case attr == nil:
		case args.hasAny(k.options):
			return k.kind, nil
		case first == "":
			first = k.kind
		}
	}
	if first == "" {
		return "", errors.New("neither the version nor the class has a url, git, svn, hg or cvs")
	}
	return first, nil
}

func (f fetchArgs) namedKind() fetch.Kind {
	for _, k := range sourceKinds {
		if f.get(string(k.kind)) != nil {
			return k.kind
		}
	}
	return ""
}

// source converts the keywords that suit a kind.
func (f fetchArgs) source(in *interp.Interp, kind fetch.Kind) (fetch.Source, error) {
	src := fetch.Source{Kind: kind}
	var failure error
	noteFirst := func(err error) {
		if failure == nil {
			failure = err
		}
	}
	str := func(name string) string {
		s, err := text(in, f.get(name))
		noteFirst(err)
		return s
	}
	flag := func(name string, otherwise bool) bool {
		if f.get(name) == nil {
			return otherwise
		}
		on, err := in.Truth(f.get(name))
		noteFirst(err)
		return on
	}
	// A function is left to narrowCheckout.
	paths := func(name string) []string {
		v := f.get(name)
		if _, isBool := v.(interp.Bool); v == nil || isBool || interp.IsCallable(v) {
			return nil
		}
		list, err := oneOrMany(in, v)
		noteFirst(err)
		return list
	}
	if url := str(string(kind)); url != "" {
		src.URLs = []string{url}
	}
	switch kind {
	case fetch.Download:
		for _, name := range digestKeywords {
			if digest := str(name); digest != "" {
				src.Digest = digest
			}
		}
		src.Extension, src.NoExpand = str("extension"), !flag("expand", true)
		if options, ok := f.get("fetch_options").(*interp.Dict); ok {
			src.Cookie, _ = interp.AsStr(options.GetStr("cookie"))
		}
	case fetch.Git:
		src.Commit, src.Tag, src.Branch = str("commit"), str("tag"), str("branch")
		src.Submodules, src.FullHistory = flag("submodules", false), flag("get_full_repo", false)
		src.DeleteSubmodules, src.SparsePaths = paths("submodules_delete"), paths("git_sparse_paths")
	case fetch.CVS:
		src.Branch, src.Date = str("branch"), str("date")
	case fetch.Subversion, fetch.Mercurial:
		src.Revision = str("revision")
	}
	return src, failure
}

// completeDownload adds the candidate URLs, the pages to search when they fail, and advice.
func (c *declarations) completeDownload(src *fetch.Source, pkg interp.Value, v spec.Version) (err error) {
	if len(src.URLs) == 0 {
		if src.URLs, err = c.urls(pkg, v, true); err != nil {
			return err
		}
	}
	list, err := c.textAttr(pkg, "list_url")
	if err != nil {
		return err
	}
	if list != "" {
		src.Search = &fetch.Search{Pages: []string{list}}
		src.Search.Depth, _ = interp.AsInt(c.class.Lookup("list_depth"))
		// CRAN moves a release to its archive when the next one appears.
		if contrib, file, ok := strings.Cut(src.URL(), "/src/contrib/"); ok && strings.Contains(list, "/Archive/") {
			name, _, _ := strings.Cut(file, "_")
			src.URLs = append(src.URLs, contrib+path.Join("/src/contrib/Archive", name, file))
		}
	}
	if c.ManualDownload {
		src.Instructions, err = c.textAttr(pkg, "download_instr")
	}
	return err
}
