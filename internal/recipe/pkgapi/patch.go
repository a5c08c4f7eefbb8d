package pkgapi

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"rcache/fetch"
	"rcache/internal/python/interp"
	"rcache/internal/recipe"
	"rcache/spec"
	"rcache/verify"
)

func (a *API) patch(d *directive, args interp.Args) error {
	var location interp.Path
	var when interp.Value
	p := &recipe.Patch{Level: 1, WorkingDir: ".", Pos: d.pos}
	params := []any{
		"url_or_filename", &location, "level?", &p.Level, "when?", &when, "working_dir?", &p.WorkingDir,
		"reverse?", &p.Reverse, "sha256?", &p.SHA256, "archive_sha256?", &p.ArchiveSHA256,
	}
	if a.dialect() == spec.Legacy {
		params = append(params, "**kwargs", nil)
	}
	if err := a.in.Unpack("patch", args, params...); err != nil {
		return err
	}
	if _, err := a.restrict(d, when); err != nil {
		return err
	}
	p.When, d.patch = d.when.spec, p
	d.apply = func(c *declarations) error {
		c.Patches = append(c.Patches, *p)
		return c.adopt(&c.Patches[len(c.Patches)-1])
	}
	if !strings.Contains(string(location), "://") {
		p.Name, p.SHA256, p.ArchiveSHA256 = string(location), "", ""
		return nil
	}
	p.URL = string(location)
	switch {
	case d.when.never:
	case p.SHA256 == "":
		return directiveError.Errorf("the patch %s needs a sha256", fetch.Redact(p.URL))
	case p.ArchiveSHA256 == "" && fetch.PathSuffix(p.URL) != "":
		return directiveError.Errorf("the compressed patch %s needs an archive_sha256 too", fetch.Redact(p.URL))
	}
	return nil
}

// dependencyPatches reads the patches= of a dependency. A patch() among them
// is withdrawn from the class, since it is not meant for the package itself.
func (a *API) dependencyPatches(dep *directive, v interp.Value) ([]recipe.Patch, error) {
	if interp.IsNone(v) {
		return nil, nil
	}
	items, ok := interp.AsItems(v)
	if !ok {
		items = []interp.Value{v}
	}
	var patches []recipe.Patch
	for _, item := range items {
		d, ok := item.(*directive)
		if name, isName := interp.AsStr(item); isName {
			patches = append(patches, recipe.Patch{Name: name, Level: 1, WorkingDir: ".", Pos: dep.pos})
			continue
		} else if !ok || d.patch == nil {
			return nil, interp.TypeError.Errorf("patches must be file names or patch() calls, not %s",
				interp.TypeName(item))
		}
		a.body.pending = slices.DeleteFunc(a.body.pending, func(other *directive) bool { return other == d })
		if !d.when.never {
			patches = append(patches, *d.patch)
		}
	}
	return patches, nil
}

// adopt makes the recipe the owner of a patch, and looks for a local file
// beside the recipe and then beside its ancestors.
func (c *declarations) adopt(p *recipe.Patch) error {
	if !c.HasCode {
		return fmt.Errorf("%s has no code to patch", c.Name)
	}
	p.Owner, p.Order = c.Name, c.patchCount
	c.patchCount++
	if p.URL != "" {
		return nil
	}
	for _, cls := range c.class.MRO {
		o := originOf(cls.Module)
		if o == nil || o.Embedded {
			continue
		}
		path := p.Name
		if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(o.Path), path)
		}
		digest, err := c.api.digest(path)
		if !errors.Is(err, fs.ErrNotExist) {
			p.Path, p.SHA256 = path, digest
			return err
		}
	}
	return nil
}

func (a *API) digest(path string) (string, error) {
	if digest, ok := a.digests[path]; ok {
		return digest, nil
	}
	if info, err := os.Stat(path); err != nil {
		return "", err
	} else if !info.Mode().IsRegular() {
		return "", fmt.Errorf("the patch %s is not a regular file", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	sum := verify.NewHasher()
	if _, err := io.Copy(sum, f); err != nil {
		return "", err
	}
	a.digests[path] = sum.Digest().Hex()
	return a.digests[path], nil
}
