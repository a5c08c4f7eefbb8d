package replay

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"rcache/buildcache/runenv"
	"rcache/internal/parallel"
	"rcache/internal/plan"
	"rcache/internal/plan/inputs"
	"rcache/internal/recipe/buildapi"
	"rcache/spec"
)

// A Fact is something that reaches a build other than through its recipe's calls.
type Fact struct {
	Label string `json:"label"`
	// Digest is "" for a dependency that is yet to be compiled.
	Digest string `json:"digest"`
	Weight Weight `json:"weight,omitempty"`
}

// A Weight says when a fact counts.
type Weight string

// The weights.
const (
	always Weight = ""
	// ifInBoth is for an external in the system's prefix, which a build sees whether or not it is declared.
	ifInBoth Weight = "if-in-both"
	// ifNamed is for a file beside the recipe, which a program can find only if it is told where recipes are.
	ifNamed Weight = "if-named"
)

// Facts are those of one build, in the order in which a difference is best reported.
type Facts []Fact

// Compare returns the first of today's facts that is not the record's, in words, or "".
// It passes over the dependencies that are yet to be compiled, and returns the label of the first.
func (r *Record) Compare(today Facts) (difference, pending string) {
	counts := func(f Fact) bool { return f.Weight != ifNamed || r.Trace.NamesRecipes }
	earlier := make(map[string]Fact, len(r.Facts))
	for _, fact := range r.Facts {
		earlier[fact.Label] = fact
	}
	for _, fact := range today {
		old, inBoth := earlier[fact.Label]
		delete(earlier, fact.Label)
		switch {
		case !counts(fact), !inBoth && fact.Weight == ifInBoth:
		case !inBoth:
			return fact.Label + " is new", ""
		case fact.Digest == "":
			pending = cmp.Or(pending, fact.Label)
		case fact.Digest != old.Digest:
			return fact.Label + " has changed", ""
		}
	}
	for _, fact := range r.Facts {
		if _, isGone := earlier[fact.Label]; isGone && counts(fact) && fact.Weight != ifInBoth {
			return fact.Label + " is gone", ""
		}
	}
	return "", pending
}

// A Machine gives the facts of builds. It looks at each external once, and is safe for concurrent use.
type Machine struct {
	Path string // the PATH that builds inherit

	stamps parallel.Memo[stampKey, string]
}

// A stampKey names a prefix, or one package's share of it. The zero value stands for the tools on PATH.
type stampKey struct{ prefix, name string }

// Facts returns those of a node's build. contentOf identifies the files of a dependency, or gives "" if it cannot yet.
func (m *Machine) Facts(node *spec.Node, hashed inputs.List, contentOf func(*spec.Node) string) Facts {
	facts := Facts{{Label: "its platform", Digest: digestOf(node.Arch.Platform, node.Arch.OS, node.Arch.Target)}}
	for _, input := range hashed {
		if fact := (Fact{Label: "its " + input.Label, Digest: digestOf(input.Value)}); !input.IsCode() {
			if input.IsFile() {
				fact.Weight = ifNamed
			}
			facts = append(facts, fact)
		}
	}
	labels := Labels(node)
	var externals Facts
	for _, dep := range spec.Distinct(plan.UsedToBuild(node)) {
		switch {
		case dep.Name == buildapi.WrapperName:
		case dep.External != nil:
			externals = m.addExternal(externals, dep)
		default:
			facts = append(facts, dependencyFact(dep, labels, contentOf(dep)))
		}
	}
	tools := m.stamps.Get(stampKey{}, func(stampKey) string { return stampTools(m.Path) })
	return append(append(facts, externals...), Fact{Label: "a common tool on PATH", Digest: tools})
}

func dependencyFact(dep *spec.Node, labels map[string]string, content string) Fact {
	fact := Fact{Label: "its dependency " + labels[dep.Hash]}
	if content == "" {
		return fact
	}
	// A content digest knows a prefix by its package's name, which two packages of a graph may share.
	texts := []string{content}
	for _, below := range dep.Direct(spec.Link | spec.Run) {
		if labels[below.Hash] != below.Name {
			texts = append(texts, labels[below.Hash])
		}
	}
	fact.Digest = digestOf(texts...)
	return fact
}

func (m *Machine) addExternal(facts Facts, external *spec.Node) Facts {
	prefix := filepath.Clean(external.External.Prefix)
	whole := Fact{
		Label:  fmt.Sprintf("the external %s in %s", external.Name, prefix),
		Digest: m.stamps.Get(stampKey{prefix: prefix}, func(stampKey) string { return stampPrefix(prefix) }),
	}
	if runenv.IsSystemPath(prefix) {
		stamp := func(key stampKey) string { return stampShare(key.prefix, key.name) }
		share := m.stamps.Get(stampKey{prefix, external.Name}, stamp)
		facts = addOnce(facts, Fact{Label: whole.Label, Digest: share, Weight: ifInBoth})
		whole.Label = "a header or library in " + prefix
	}
	return addOnce(facts, whole)
}

func addOnce(facts Facts, fact Fact) Facts {
	if slices.Contains(facts, fact) {
		return facts
	}
	return append(facts, fact)
}

// Self is the label of the package that is built.
const Self = "its prefix"

// Labels names each package of a graph, by hash, so that its counterpart in a like graph has the same name.
// That is the package's name, with a number if an earlier one has it. Those that the build sees come first.
func Labels(root *spec.Node) map[string]string {
	labels := map[string]string{root.Hash: Self}
	count := map[string]int{}
	for _, node := range slices.Concat(plan.UsedToBuild(root), spec.PostOrder(spec.AllTypes, root)) {
		if labels[node.Hash] != "" {
			continue
		}
		count[node.Name]++
		labels[node.Hash] = strings.TrimSuffix(fmt.Sprintf("%s #%d", node.Name, count[node.Name]), " #1")
	}
	return labels
}
