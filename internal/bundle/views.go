package bundle

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"rcache/internal/config"
	"rcache/spec"
)

// A View is one that the environment asks for, spelt as in spack.yaml.
type View struct {
	Name        string      `json:"name" yaml:"-"`
	Root        string      `json:"root"` // below the environment's folder
	Link        string      `json:"link,omitempty" yaml:",omitempty"`
	LinkType    string      `json:"link_type,omitempty" yaml:"link_type,omitempty"`
	Select      []string    `json:"select,omitempty" yaml:",omitempty"`
	Exclude     []string    `json:"exclude,omitempty" yaml:",omitempty"`
	Projections projections `json:"projections,omitempty" yaml:",omitempty"`
}

// projections pair a spec, or "all", with a template. The first that matches wins.
type projections [][2]string

func (ps projections) MarshalYAML() (any, error) {
	ordered := &yaml.Node{Kind: yaml.MappingNode}
	for _, pair := range ps {
		for _, text := range pair {
			ordered.Content = append(ordered.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text})
		}
	}
	return ordered, nil
}

// AddView has the extracted environment ask for v, which belongs to the environment in dir.
func (p *packer) AddView(v config.View, dir string) error {
	view := View{
		Name:     v.Name,
		Root:     strings.TrimPrefix(v.Root, dir+"/"),
		Link:     v.Link,
		LinkType: v.LinkType,
		Select:   texts(v.Select),
		Exclude:  texts(v.Exclude),
	}
	for _, projection := range v.Projections {
		when := "all"
		if projection.When != nil {
			when = projection.When.String()
		}
		view.Projections = append(view.Projections, [2]string{when, projection.Text})
	}
	if err := view.checkRoot(); err != nil {
		return err
	}
	p.views = append(p.views, view)
	return nil
}

func texts(specs []*spec.Spec) (list []string) {
	for _, s := range specs {
		list = append(list, s.String())
	}
	return list
}

// checkRoot keeps a bundle's description, which nobody signs, from having an install write outside its folder.
func (v View) checkRoot() error {
	top, _, _ := strings.Cut(v.Root, "/")
	isTaken := slices.ContainsFunc(places, func(place string) bool { return strings.HasPrefix(place+"/", top+"/") })
	staysInside := v.Root == path.Clean(v.Root) && !slices.Contains([]string{"", ".", ".."}, top)
	if !staysInside || isTaken || strings.ContainsAny(v.Root, "$~") {
		return fmt.Errorf("the view %q has no place of its own in the environment's folder", v.Root)
	}
	return nil
}
