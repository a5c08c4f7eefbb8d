package config

import (
	"path/filepath"

	"rcache/spec"
)

// A View says which packages to merge into one folder, and how.
type View struct {
	Name            string
	Root            string
	Link            string // "all", "run" or "roots"
	LinkType        string // "symlink", "hardlink" or "copy"
	Select, Exclude []*spec.Spec
	Projections     Projections
}

// DefaultView is the name of a view that spack.yaml gives none.
const DefaultView = "default"

// Projections choose a template of [spec.Node.Format] for each package.
type Projections []Conditional

// A Conditional is a text for the packages that match a spec.
type Conditional struct {
	When *spec.Spec // nil for "all"
	Text string
}

// For returns the first template that matches, or else that for all, or "".
func (ps Projections) For(n *spec.Node) (template string) {
	for _, p := range ps {
		if p.When == nil {
			template = p.Text
		} else if n.Satisfies(p.When) {
			return p.Text
		}
	}
	return template
}

func (r *reader) conditionals(v *value) []Conditional {
	var list []Conditional
	for _, e := range r.entries(v) {
		list = append(list, Conditional{r.condition(e), r.text(e.value)})
	}
	return list
}

// condition reads a key that is a spec, or "all".
func (r *reader) condition(e entry) *spec.Spec {
	if e.key == "all" {
		return nil
	}
	return r.parse(&value{pos: e.pos}, e.key)
}

func (r *reader) specs(v *value) []*spec.Spec { return each(r.oneOrMore(v), r.spec) }

// Views returns those that the environment asks for.
func (c *Config) Views() ([]View, error) {
	if c.Environment == nil || c.view == nil {
		return nil, nil
	}
	r := c.laterReader()
	dir := filepath.Dir(c.Environment.Lock)
	plain := View{Name: DefaultView, Root: filepath.Join(dir, ".spack-env", "view"), Link: "all", LinkType: "symlink"}
	switch {
	case c.view.isBool() && !r.boolean(c.view, false):
		return nil, nil
	case c.view.isBool():
		return []View{plain}, nil
	case c.view.is(scalar):
		plain.Root = r.viewRoot(c.view, dir)
		return []View{plain}, r.err
	}
	var views []View
	for _, e := range r.entries(c.view) {
		v := e.value
		if !v.is(mapping) {
			r.fail(&value{pos: e.pos}, "the view %s needs a root", e.key)
			break
		}
		r.only(v, "root", "link", "link_type", "select", "exclude", "projections")
		linkType := r.choice(v.get("link_type"), "symlink", "hardlink", "copy", "add", "soft", "hard", "relocate")
		aliases := map[string]string{"add": "symlink", "soft": "symlink", "hard": "hardlink", "relocate": "copy"}
		if usual, ok := aliases[linkType]; ok {
			linkType = usual
		}
		views = append(views, View{
			Name: e.key, Root: r.viewRoot(r.need(v, "root"), dir),
			Link: r.choice(v.get("link"), "all", "run", "roots"), LinkType: linkType,
			Select: r.specs(v.get("select")), Exclude: r.specs(v.get("exclude")),
			Projections: r.conditionals(v.get("projections")),
		})
	}
	return views, r.err
}

func (r *reader) viewRoot(v *value, environment string) string {
	path, complete := r.expand(r.text(v))
	if v != nil && (!complete || path == "") {
		r.fail(v, "the view's root %q is empty or has a variable with no value", v.text)
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(environment, path)
}
