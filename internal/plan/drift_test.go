package plan

import (
	"strings"
	"testing"

	"rcache/buildcache"
	"rcache/internal/plan/inputs"
	"rcache/spec"
)

func listOf(code, hooks string) inputs.List {
	return inputs.List{{Label: "scheme", Value: "2"}, {Label: "code lib", Value: code}, {Label: "hooks", Value: hooks}}
}

// lockedPlan returns the plan of app, which links to lib. Both were locked with the inputs that locked names.
func lockedPlan(locked, libToday inputs.List) (p *Plan, app, lib *spec.Node) {
	lib = &spec.Node{Name: "lib", PackageHash: locked.Digest()}
	app = &spec.Node{Name: "app", PackageHash: locked.Digest(), Deps: []spec.Dep{{Node: lib, Types: spec.Link}}}
	spec.HashNodes(app)
	p = &Plan{Inputs: map[*spec.Node]inputs.List{app: locked, lib: libToday}}
	p.Roots = []spec.Root{{Node: app}}
	recordInputs(&p.Lock, lib, locked)
	p.addDriftedHooks()
	return p, app, lib
}

func checkDrift(t *testing.T, drift error, want string) {
	t.Helper()
	if (drift == nil) != (want == "") || drift != nil && !strings.Contains(drift.Error(), want) {
		t.Errorf("the drift is %v, want %q", drift, want)
	}
}

func TestDriftReachesADependentOnlyThroughHooks(t *testing.T) {
	for name, c := range map[string]struct {
		today    inputs.List
		lib, app string
	}{
		"nothing": {listOf("old", "old"), "", ""},
		"code":    {listOf("new", "old"), "code lib changed", ""},
		"hooks":   {listOf("new", "new"), "code lib, hooks changed", "hooks of lib changed"},
	} {
		t.Run(name, func(t *testing.T) {
			p, app, lib := lockedPlan(listOf("old", "old"), c.today)
			checkDrift(t, p.Drift(lib, nil), c.lib)
			checkDrift(t, p.Drift(app, nil), c.app)
		})
	}
}

func TestHashOfSpacksDriftsOnlyFromTheEntryThatStands(t *testing.T) {
	today := listOf("new", "old")
	p, _, lib := lockedPlan(listOf("old", "old"), today)
	p.PackageInputs = nil
	entryOf := func(digest string) *buildcache.Entry {
		return &buildcache.Entry{Manifest: buildcache.Manifest{InputDigest: digest}}
	}
	checkDrift(t, p.Drift(lib, nil), "")
	checkDrift(t, p.Drift(lib, entryOf("")), "")
	checkDrift(t, p.Drift(lib, entryOf(today.Digest())), "")
	checkDrift(t, p.Drift(lib, entryOf("other")), "built from other inputs")
}
