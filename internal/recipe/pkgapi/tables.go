package pkgapi

import (
	"rcache/internal/python/interp"
	"rcache/internal/recipe"
	"rcache/spec"
)

// A table is a dict in which a recipe reads back its own directives. pkg is nil if the class is asked.
// Each reading makes a new one, so changing it changes nothing.
type table func(c *declarations, pkg interp.Value) (interp.Value, error)

var (
	tableType      = interp.NewType("DirectiveTable")
	variantDefType = interp.NewType("Variant")
	dependencyType = interp.NewType("Dependency")
	resourceType   = interp.NewType("Resource")
	fetcherType    = interp.NewType("FetchStrategy")
)

func tableMembers() interp.Members {
	return interp.Members{
		"variants":     new(table((*declarations).variantTable)),
		"dependencies": new(table((*declarations).dependencyTable)),
		"resources":    new(table((*declarations).resourceTable)),
	}
}

func (*table) Type() *interp.Class { return tableType }

func (t *table) Get(in *interp.Interp, pkg interp.Value, owner *interp.Class) (interp.Value, error) {
	c, err := of(in).declarations(owner)
	if err != nil {
		return nil, err
	}
	return (*t)(c, pkg)
}

// row returns what a dict holds under a key, which is empty if it is new.
func row[T interp.Value](in *interp.Interp, dict *interp.Dict, key interp.Value, empty T) T {
	if found, _ := dict.Get(in, key); found != nil { // Names and specs always hash and compare.
		return found.(T)
	}
	_ = dict.Set(in, key, empty)
	return empty
}

// variantTable is {when: {name: variant}}, and for API v1 {name: (variant, [when])}.
func (c *declarations) variantTable(interp.Value) (interp.Value, error) {
	dict := interp.NewDict()
	for _, v := range c.variantDefs {
		when := c.api.abstract(v.When)
		if c.Dialect == spec.Legacy {
			dict.SetStr(v.Name, interp.Tuple{v.describe(), interp.NewList(when)})
		} else {
			row(c.api.in, dict, when, interp.NewDict()).SetStr(v.Name, v.describe())
		}
	}
	return dict, nil
}

func (v *variantDef) describe() interp.Value {
	return interp.NewRecord(variantDefType, interp.Members{
		"name": interp.Str(v.Name), "default": v.defaultValue, "description": interp.Str(v.Description),
		"values": v.values, "multi": interp.Bool(v.Kind == spec.Multi), "sticky": interp.Bool(v.Sticky),
	})
}

// dependencyTable is {when: {name: dependency}}, and for API v1 {name: {when: dependency}}.
func (c *declarations) dependencyTable(interp.Value) (interp.Value, error) {
	in, dict := c.api.in, interp.NewDict()
	for _, d := range c.Dependencies {
		outer, inner := interp.Value(c.api.abstract(d.When)), interp.Value(interp.Str(d.Spec.Name))
		if c.Dialect == spec.Legacy {
			outer, inner = inner, outer
		}
		row(in, row(in, dict, outer, interp.NewDict()), inner, interp.NewRecord(dependencyType, interp.Members{
			"name": interp.Str(d.Spec.Name),
			"spec": c.api.abstract(d.Spec),
			"type": interp.StrTuple(d.Types.Names()...),
		}))
	}
	return dict, nil
}

// resourceTable is {when: [resource]}. In a build, those that were fetched know their stages.
func (c *declarations) resourceTable(pkg interp.Value) (interp.Value, error) {
	stages, err := c.resourceStages(pkg)
	if err != nil {
		return nil, err
	}
	dict := interp.NewDict()
	for _, r := range c.Resources {
		list := row(c.api.in, dict, c.api.abstract(r.When), interp.NewList())
		list.Items = append(list.Items, describeResource(r, stages[r.Name]))
	}
	return dict, nil
}

func (p bound) neededResources() (interp.Value, error) {
	stages, err := p.resourceStages(p.self)
	list := interp.NewList()
	for _, r := range p.Resources {
		if p.spec.satisfies(r.When) {
			list.Items = append(list.Items, describeResource(r, stages[r.Name]))
		}
	}
	return list, err
}

// resourceStages returns the stages that follow a package's own, by the name of their resource.
func (c *declarations) resourceStages(pkg interp.Value) (map[string]interp.Value, error) {
	if pkg == nil {
		return nil, nil
	}
	in := c.api.in
	own, err := in.LookupAttr(pkg, "stage")
	if own == nil {
		return nil, err
	}
	all, err := in.Collect(own)
	stages := map[string]interp.Value{}
	for _, stage := range all {
		if resource, _ := in.LookupAttr(stage, "resource"); resource != nil {
			name, _ := in.LookupAttr(resource, "name")
			key, _ := interp.AsStr(name)
			stages[key] = stage
		}
	}
	return stages, err
}

func describeResource(r recipe.Resource, stage interp.Value) interp.Value {
	return interp.NewRecord(resourceType, interp.Members{
		"name": interp.Str(r.Name), "destination": interp.Str(r.Destination),
		"fetcher": interp.NewRecord(fetcherType, interp.Members{
			"url": interp.Str(r.Source.URL()), "stage": interp.OrNone(stage),
		}),
	})
}
