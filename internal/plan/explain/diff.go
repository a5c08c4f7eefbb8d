package explain

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"rcache/spec"
)

// A Difference is a package that two graphs do not have alike. Old or New is
// empty if that graph lacks the package.
type Difference struct {
	Name    string   `json:"name"`
	Old     string   `json:"old,omitempty"` // version/hash
	New     string   `json:"new,omitempty"`
	Changes []Change `json:"changes,omitempty"`
}

// A Change is one thing that enters a hash. Old or New is empty if that side lacks it.
type Change struct {
	What string `json:"what"`
	Old  string `json:"old,omitempty"`
	New  string `json:"new,omitempty"`
}

// Diff compares the nodes of two locks by name, and returns the differences
// sorted so. It names the input behind a package hash where both locks record it.
func Diff(before, after *spec.Lock) []Difference {
	old, current := byName(before), byName(after)
	var differences []Difference
	for _, name := range allKeys(old, current) {
		gone, come := without(old[name], current[name]), without(current[name], old[name])
		for i := range max(len(gone), len(come)) {
			d := Difference{Name: name}
			if i < len(gone) {
				d.Old = identity(gone[i])
			}
			if i < len(come) {
				d.New = identity(come[i])
			}
			if d.Old != "" && d.New != "" {
				oldInputs := before.PackageInputs[gone[i].PackageHash]
				newInputs := after.PackageInputs[come[i].PackageHash]
				d.Changes = changes(gone[i], come[i], oldInputs, newInputs)
			}
			differences = append(differences, d)
		}
	}
	return differences
}

func identity(n *spec.Node) string { return strings.TrimPrefix(n.Short(), n.Name+"@") }

func byName(lock *spec.Lock) map[string][]*spec.Node {
	nodes := map[string][]*spec.Node{}
	for _, n := range spec.PostOrder(spec.AllTypes, lock.Nodes()...) {
		nodes[n.Name] = append(nodes[n.Name], n)
	}
	return nodes
}

// without returns the nodes whose hash none of others has, oldest version first.
func without(nodes, others []*spec.Node) []*spec.Node {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(n *spec.Node) bool {
		return slices.ContainsFunc(others, func(other *spec.Node) bool { return other.Hash == n.Hash })
	})
	slices.SortStableFunc(nodes, func(a, b *spec.Node) int { return a.Version.Compare(b.Version) })
	return nodes
}

func allKeys[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

func changes(old, current *spec.Node, oldInputs, currentInputs map[string]string) []Change {
	found := compare("", facts(old), facts(current))
	switch {
	case oldInputs != nil && currentInputs != nil:
		found = append(found, compare("input ", oldInputs, currentInputs)...)
	case old.PackageHash != current.PackageHash:
		const what = "package hash (its inputs are not recorded)"
		found = append(found, Change{what, old.PackageHash, current.PackageHash})
	}
	return found
}

func compare(prefix string, old, current map[string]string) []Change {
	var found []Change
	for _, key := range allKeys(old, current) {
		if old[key] != current[key] {
			found = append(found, Change{prefix + key, old[key], current[key]})
		}
	}
	return found
}

// facts lists all that enters the DAG hash of a node but its name and package hash.
func facts(n *spec.Node) map[string]string {
	facts := map[string]string{
		"version": n.Version.String(), "namespace": n.Namespace, "patches": strings.Join(n.Patches, ","),
		"platform": n.Arch.Platform, "os": n.Arch.OS, "target": n.Arch.Target,
	}
	for _, v := range n.Variants {
		facts["variant "+v.Name] = strings.Join(v.Values, ",")
	}
	for _, name := range spec.FlagNames() {
		facts[name] = strings.Join(n.Flags.Get(name), " ")
	}
	for _, d := range n.Deps {
		key := "dependency " + d.Node.Name + " (" + edgeLabel(d) + ")"
		facts[key] = identity(d.Node)
	}
	if e := n.External; e != nil {
		facts["external"] = cmp.Or(e.Prefix, strings.Join(e.Modules, ","))
		for name, value := range e.Attributes {
			text, _ := json.Marshal(value) // attributes hold only JSON's types
			facts["external "+name] = string(text)
		}
	}
	return facts
}
