package pkgapi

import (
	"path/filepath"

	"rcache/fetch"
	"rcache/internal/python/interp"
	"rcache/internal/recipe"
)

func (a *API) resource(d *directive, args interp.Args) error {
	var name, when, placement interp.Value
	var keywords []interp.KwArg
	var destination interp.Path
	err := a.in.Unpack("resource", args, "*", nil, "name?", &name, "destination?", &destination,
		"placement?", &placement, "when?", &when, "**kwargs", &keywords)
	if err != nil {
		return err
	}
	if _, err := a.restrict(d, when); err != nil || d.when.never {
		return err
	}
	r := recipe.Resource{Destination: string(destination), When: d.when.spec, Pos: d.pos}
	if r.Destination != "" && !filepath.IsLocal(r.Destination) {
		return directiveError.Errorf("the destination %q of a resource must lie inside the source", r.Destination)
	}
	if r.Name, err = text(a.in, name); err != nil {
		return err
	}
	if r.Placement, err = placements(a.in, placement); err != nil {
		return err
	}
	if r.Source, err = resourceSource(a.in, keywords); err != nil {
		return err
	}
	d.apply = func(c *declarations) error {
		c.Resources = append(c.Resources, r)
		return nil
	}
	return nil
}

func placements(in *interp.Interp, v interp.Value) ([]recipe.Placement, error) {
	if interp.IsNone(v) {
		return nil, nil
	}
	dict, ok := v.(*interp.Dict)
	if !ok {
		to, err := in.FSPath(v)
		return []recipe.Placement{{To: to}}, err
	}
	var list []recipe.Placement
	for from, to := range dict.All() {
		pair, err := in.Strings(interp.Tuple{from, to})
		if err != nil {
			return nil, err
		}
		list = append(list, recipe.Placement{From: pair[0], To: pair[1]})
	}
	return list, nil
}
func resourceSource(in *interp.Interp, keywords []interp.KwArg) (fetch.Source, error) {
	args := withoutNone(keywords)
	kind := args.namedKind()
	if kind == "" {
		return fetch.Source{}, directiveError.Errorf("a resource needs a url, git, svn, hg or cvs")
	}
	src, err := args.source(in, kind)
	if fetch.ArchiveSuffix(src.URL()) != "" {
		src.Extension = "" // Mirrors name a resource after its URL alone.
	}
	return src, err
}
