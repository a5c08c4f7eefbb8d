// Package info shows recipes, to people and as JSON.
package info

import (
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"rcache/fetch"
	"rcache/internal/recipe"
	"rcache/internal/text/redact"
	"rcache/spec"
)

// A Summary is a recipe as Spack holds it once its directives have run, with
// specs in Spack's spelling. It is the JSON of the info command.
type Summary struct {
	Name              string       `json:"name"`
	Versions          []Version    `json:"versions"`
	Variants          []Variant    `json:"variants"`
	Dependencies      []Dependency `json:"dependencies"`
	Provides          []Rule       `json:"provides"`
	Conflicts         []Rule       `json:"conflicts"`
	Patches           []Patch      `json:"patches"`
	DependencyPatches []Patch      `json:"dependency_patches"`
	Resources         []Resource   `json:"resources"`
}

// An Origin says where a file comes from, with no password or token. It is empty for a local patch, a
// bundle, and a source in a repository other than git.
type Origin struct {
	*Download
	Git    string `json:"git,omitempty"`
	Commit string `json:"commit,omitempty"`
	Tag    string `json:"tag,omitempty"`
	Branch string `json:"branch,omitempty"`
	// Error says why the source cannot be placed.
	Error string `json:"error,omitempty"`
}

// A Download is the first URL of a file, its digest if any, and its place in a mirror.
type Download struct {
	URL        string  `json:"url"`
	Digest     *string `json:"digest"`
	MirrorPath string  `json:"mirror_path"`
}

// A Version is a declared version.
type Version struct {
	Version    string `json:"version"`
	Preferred  bool   `json:"preferred,omitempty"`
	Deprecated bool   `json:"deprecated,omitempty"`
	Origin
}

// A Variant is one definition of a build option.
type Variant struct {
	Name    string  `json:"name"`
	When    string  `json:"when"`
	Default Default `json:"default"`
	Multi   bool    `json:"multi"`

	definition *recipe.Variant
}

// A Default is the default of a variant. In JSON it is a boolean or a string.
type Default struct {
	Text   string
	IsBool bool
}

// MarshalJSON implements json.Marshaler.
func (d Default) MarshalJSON() ([]byte, error) {
	if d.IsBool {
		return []byte(d.Text), nil
	}
	return json.Marshal(d.Text)
}

// A Dependency joins all the declarations of one package under one condition.
type Dependency struct {
	Spec  string   `json:"spec"`
	When  string   `json:"when"`
	Types []string `json:"types"`
}

// A Rule is a virtual that is provided, or a conflict.
type Rule struct {
	Spec string `json:"spec"`
	When string `json:"when"`
}

// A Patch applies to the package itself or, with On, to a dependency. SHA256 is "" if a local file is absent.
type Patch struct {
	On     string `json:"on,omitempty"`
	SHA256 string `json:"sha256"`
	When   string `json:"when"`
	Level  int    `json:"level"`
	Origin
}

// A Resource is an extra source.
type Resource struct {
	Name string `json:"name"`
	When string `json:"when"`
	Origin
}

// Summarize describes a recipe, which runs its code for URLs.
func Summarize(r *recipe.Recipe) *Summary {
	s := &Summary{
		Name: r.Name, Versions: versions(r), Variants: variants(r), Dependencies: dependencies(r),
		Provides: []Rule{}, Conflicts: make([]Rule, 0, len(r.Conflicts)),
		Patches: patches([]Patch{}, "", r.Patches), DependencyPatches: []Patch{}, Resources: []Resource{},
	}
	for _, p := range r.Provides {
		when := &spec.Spec{Name: r.Name}
		if p.When != nil {
			when = p.When.WithName(r.Name)
		}
		for _, virtual := range p.Virtuals {
			if rule := (Rule{virtual.String(), when.String()}); !slices.Contains(s.Provides, rule) {
				s.Provides = append(s.Provides, rule)
			}
		}
	}
	for _, c := range r.Conflicts {
		s.Conflicts = append(s.Conflicts, Rule{spelling(c.Spec), spelling(c.When)})
	}
	for _, d := range r.Dependencies {
		s.DependencyPatches = patches(s.DependencyPatches, d.Spec.Name, d.Patches)
	}
	for _, res := range r.Resources {
		res.Source.Name = "resource" // Its readable name depends on the version that it goes with.
		s.Resources = append(s.Resources, Resource{res.Name, spelling(res.When), originOf(res.Source, nil)})
	}
	return s
}

func spelling(s *spec.Spec) string {
	if s == nil {
		return ""
	}
	return s.String()
}

func originOf(src fetch.Source, err error) Origin {
	var paths fetch.Paths
	if err == nil && src.Kind == fetch.Download {
		paths, err = src.Paths()
	}
	switch {
	case err != nil:
		return Origin{Error: redact.Text(err.Error())}
	case src.Kind == fetch.Git:
		return Origin{Git: fetch.RedactExceptSelectors(src.URL()), Commit: src.Commit, Tag: src.Tag, Branch: src.Branch}
	case src.Kind != fetch.Download:
		return Origin{}
	}
	download := &Download{URL: fetch.RedactExceptSelectors(src.URL()), MirrorPath: paths.Object}
	if digest := src.Digest; digest != "" {
		download.Digest = &digest
	}
	return Origin{Download: download}
}

func versions(r *recipe.Recipe) []Version {
	list := make([]Version, len(r.Versions))
	for i, v := range r.Versions {
		list[i] = Version{Version: v.Version.String(), Preferred: v.Preferred, Deprecated: v.Deprecated}
		if r.HasCode {
			list[i].Origin = originOf(r.Source(v.Version))
		}
	}
	return list
}

// variants leaves out each definition that a later one replaces wherever it holds.
func variants(r *recipe.Recipe) []Variant {
	list := make([]Variant, 0, len(r.Variants))
	for i := range r.Variants {
		v := &r.Variants[i]
		replacesIt := func(later recipe.Variant) bool { return later.Name == v.Name && implies(v.When, later.When) }
		if !slices.ContainsFunc(r.Variants[i+1:], replacesIt) {
			list = append(list, Variant{v.Name, spelling(v.When), defaultOf(v), v.Kind == spec.Multi, v})
		}
	}
	slices.SortStableFunc(list, func(a, b Variant) int { return strings.Compare(a.Name, b.Name) })
	return list
}

func implies(a, b *spec.Spec) bool { return b == nil || a != nil && a.Satisfies(b) }

func defaultOf(v *recipe.Variant) Default {
	if v.DefaultText != "" {
		return Default{Text: v.DefaultText}
	}
	return Default{strings.Join(v.Default, ","), v.Kind == spec.Bool}
}

func dependencies(r *recipe.Recipe) []Dependency {
	var typeNames [spec.AllTypes + 1][]string
	type key struct{ name, when string }
	places := make(map[key]int, len(r.Dependencies))
	joined := make([]recipe.Dependency, 0, len(r.Dependencies))
	list := make([]Dependency, 0, len(r.Dependencies))
	for _, d := range r.Dependencies {
		k := key{d.Spec.Name, spelling(d.When)}
		if i, ok := places[k]; ok {
			// Declarations that clash stay apart, for the reader to see.
			if both, err := joined[i].Spec.Constrain(d.Spec); err == nil {
				joined[i].Spec, joined[i].Types = both, joined[i].Types|d.Types
				continue
			}
		}
		places[k] = len(joined)
		joined, list = append(joined, d), append(list, Dependency{When: k.when})
	}
	for i, d := range joined {
		if typeNames[d.Types] == nil {
			typeNames[d.Types] = d.Types.Names()
		}
		list[i].Spec, list[i].Types = d.Spec.String(), typeNames[d.Types]
	}
	return list
}

func patches(list []Patch, on string, declared []recipe.Patch) []Patch {
	for _, p := range declared {
		patch := Patch{On: on, SHA256: p.SHA256, When: spelling(p.When), Level: p.Level}
		if p.URL != "" {
			patch.Origin = originOf(fetch.PatchSource(p.Owner, p.URL, p.SHA256, p.ArchiveSHA256), nil)
		}
		list = append(list, patch)
	}
	return list
}
