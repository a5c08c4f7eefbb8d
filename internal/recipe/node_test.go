package recipe_test

import (
	"slices"
	"testing"

	"rcache/internal/recipe"
	"rcache/spec"
)

func node(version string, extra bool) *spec.Node {
	variants := spec.Variants{spec.BoolVariant("extra", extra)}
	return &spec.Node{Name: "a", Version: spec.MustVersion(version), Variants: variants}
}

func TestOuterResourcesArePlacedFirst(t *testing.T) {
	r := &recipe.Recipe{Resources: []recipe.Resource{
		{Name: "inner", Destination: "tools/clang"},
		{Name: "optional", When: spec.MustParse("+extra")},
		{Name: "outer", Destination: "tools"},
	}}
	var names []string
	for _, resource := range r.ResourcesFor(node("1", false)) {
		names = append(names, resource.Name)
	}
	if want := []string{"outer", "inner"}; !slices.Equal(names, want) {
		t.Errorf("got %v, want %v", names, want)
	}
}

func TestRightsFollowTheNode(t *testing.T) {
	r := &recipe.Recipe{
		Licenses: []recipe.License{
			{SPDX: "GPL-2.0-only", When: spec.MustParse("@:1")},
			{SPDX: "MIT", When: spec.MustParse("@2")},
		},
		Restrictions: []recipe.Restriction{
			{NoSource: true, When: spec.MustParse("@1")},
			{NoBinary: true, When: spec.MustParse("+extra")},
		},
	}
	for _, want := range []struct {
		node           *spec.Node
		license        string
		source, binary bool
	}{
		{node("1.5", false), "GPL-2.0-only", false, true},
		{node("2", true), "MIT", true, false},
		{node("3", false), "", true, true},
	} {
		source, binary := r.Redistributable(want.node)
		license := r.LicenseFor(want.node)
		if license != want.license || source != want.source || binary != want.binary {
			t.Errorf("%s: got %q, source %v, binary %v", want.node, license, source, binary)
		}
	}
}
