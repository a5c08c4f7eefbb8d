package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"rcache/buildcache/runenv"
	"rcache/spec"
)

// The kinds of module file.
const (
	Tcl  = "tcl"
	Lmod = "lmod"
)

// DefaultModuleSet is the set of modules.yaml that needs no naming.
const DefaultModuleSet = "default"

// A ModuleSet is one named set of modules.yaml.
type ModuleSet struct {
	Name        string
	Enable      []string // the kinds that follow each install and uninstall
	ArchFolder  bool
	UseView     string // the name of a view, or ""
	Inspections []runenv.Inspection
	Kinds       map[string]Modules
}

// Modules is what a set says about one kind of module file.
type Modules struct {
	Root                            string
	HashLength                      int
	Include, Exclude, Defaults      []*spec.Spec
	ExcludeImplicits, HideImplicits bool
	Projections                     Projections
	Rules                           []ModuleRule // that for all comes first

	// The rest is for Lmod.
	Hierarchy                []string
	CoreCompilers, CoreSpecs []*spec.Spec
	HierarchyFilters         []HierarchyFilter
}

// A HierarchyFilter names the virtuals that do not count in placing some packages.
type HierarchyFilter struct {
	When     *spec.Spec
	Virtuals []string
}

// A ModuleRule adds to the module files of the packages that match a spec.
type ModuleRule struct {
	When     *spec.Spec // nil for all
	Override bool       // the rules before it do not apply

	Autoload, Prerequisites string // "", "none", "run", "direct" or "all"
	Conflicts, Load         []string
	ExcludeVariables        []string
	Suffixes                []Conditional
	Environment             runenv.Ops // names and values are templates
	Template                string
}

// Inspections returns modules:prefix_inspections.
func (c *Config) Inspections() ([]runenv.Inspection, error) {
	r := c.laterReader()
	inspections := r.inspections(c.modules.get("prefix_inspections"))
	return inspections, r.err
}

func (r *reader) inspections(v *value) (inspections []runenv.Inspection) {
	for _, e := range r.entries(v) {
		for _, variable := range r.texts(e.value) {
			i := runenv.Inspection{Folder: filepath.Clean(e.key), Variable: variable}
			if !slices.Contains(inspections, i) {
				inspections = append(inspections, i)
			}
		}
	}
	return inspections
}

// EnabledModuleSets returns the names of the sets that enable any kind.
func (c *Config) EnabledModuleSets() (names []string) {
	for _, e := range c.laterReader().entries(c.modules) {
		if enable := e.value.get("enable"); enable.is(scalar) || enable.is(sequence) && len(enable.items) > 0 {
			names = append(names, e.key)
		}
	}
	return names
}

// ModuleSet reads one set.
func (c *Config) ModuleSet(name string) (*ModuleSet, error) {
	r := c.laterReader()
	for _, e := range r.entries(c.modules) {
		if slices.Contains([]string{"enable", "roots", Tcl, Lmod}, e.key) {
			return nil, fmt.Errorf("%s: %s belongs in a module set; put it under \"default:\"", e.pos, e.key)
		}
	}
	v := c.modules.get(name)
	if r.err == nil && (name == "prefix_inspections" || v == nil && name != DefaultModuleSet) {
		return nil, fmt.Errorf("modules.yaml has no module set %q", name)
	}
	r.only(v, "enable", "roots", "arch_folder", "use_view", "prefix_inspections", Tcl, Lmod)
	r.only(v.get("roots"), Tcl, Lmod)
	set := &ModuleSet{
		Name: name, ArchFolder: r.boolean(v.get("arch_folder"), true), Kinds: map[string]Modules{},
		Enable:      each(r.oneOrMore(v.get("enable")), func(v *value) string { return r.choice(v, Tcl, Lmod) }),
		Inspections: r.inspections(merge(c.modules.get("prefix_inspections"), v.get("prefix_inspections"), "")),
	}
	if view := v.get("use_view"); !view.isBool() {
		set.UseView = r.text(view)
	} else if r.boolean(view, false) {
		set.UseView = DefaultView
	}
	for _, kind := range []string{Tcl, Lmod} {
		m := r.modules(v.get(kind))
		m.Root = cmp.Or(r.optionalPath(v.get("roots").get(kind)), filepath.Join(c.Root, "modules", kind))
		set.Kinds[kind] = m
	}
	return set, r.err
}

func (r *reader) modules(v *value) Modules {
	m := Modules{HashLength: 7}
	for _, e := range r.entries(v) {
		switch e.key {
		case "hash_length":
			m.HashLength = r.number(e.value)
		case "include", "whitelist":
			m.Include = r.specs(e.value)
		case "exclude", "blacklist":
			m.Exclude = r.specs(e.value)
		case "defaults":
			m.Defaults = r.specs(e.value)
		case "exclude_implicits", "blacklist_implicits":
			m.ExcludeImplicits = r.boolean(e.value, false)
		case "hide_implicits":
			m.HideImplicits = r.boolean(e.value, false)
		case "naming_scheme":
			m.Projections = slices.Insert(m.Projections, 0, Conditional{Text: r.text(e.value)})
		case "projections":
			m.Projections = append(m.Projections, r.conditionals(e.value)...)
		case "hierarchy":
			m.Hierarchy = r.texts(e.value)
		case "core_compilers":
			m.CoreCompilers = each(r.oneOrMore(e.value), r.compilerSpec)
		case "core_specs":
			m.CoreSpecs = r.specs(e.value)
		case "filter_hierarchy_specs":
			for _, filter := range r.entries(e.value) {
				f := HierarchyFilter{r.condition(filter), r.texts(filter.value)}
				m.HierarchyFilters = append(m.HierarchyFilters, f)
			}
		case "verbose":
		case "all":
			m.Rules = slices.Insert(m.Rules, 0, r.moduleRule(e))
		default:
			m.Rules = append(m.Rules, r.moduleRule(e))
		}
	}
	return m
}

func (r *reader) moduleRule(e entry) ModuleRule {
	v := e.value
	if v.is(scalar) || v.is(sequence) {
		r.fail(v, "%q is neither a setting of modules nor a spec with settings below it", e.key)
	}
	r.only(v, "autoload", "prerequisites", "conflict", "load", "filter", "suffixes", "environment", "template")
	r.only(v.get("filter"), "exclude_env_vars")
	return ModuleRule{
		When: r.condition(e), Override: e.mode == ":",
		Autoload:      r.choice(v.get("autoload"), "", "none", "run", "direct", "all"),
		Prerequisites: r.choice(v.get("prerequisites"), "", "none", "run", "direct", "all"),
		Conflicts:     r.texts(v.get("conflict")), Load: r.texts(v.get("load")),
		ExcludeVariables: r.texts(v.get("filter").get("exclude_env_vars")),
		Suffixes:         r.conditionals(v.get("suffixes")),
		Environment:      r.environmentChanges(v.get("environment")),
		Template:         r.text(v.get("template")),
	}
}

func (r *reader) environmentChanges(v *value) (ops runenv.Ops) {
	r.only(v, "set", "unset", "prepend_path", "append_path", "remove_path")
	for _, e := range r.entries(v) {
		if kind := runenv.Kind(e.key); kind == runenv.Unset {
			for _, name := range r.texts(e.value) {
				ops = append(ops, runenv.Op{Kind: kind, Name: name})
			}
		} else {
			for _, change := range r.entries(e.value) {
				ops = append(ops, runenv.Op{Kind: kind, Name: change.key, Value: r.text(change.value)})
			}
		}
	}
	return ops
}
