package resolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"rcache/internal/recipe"
	"rcache/internal/resolve/sat"
	"rcache/internal/text/suggest"
	"rcache/spec"
	"rcache/spec/target"
)

// explain returns the error for a formula with no model: a set of constraints
// that cannot hold together, and that could if any one were dropped.
func (p *problem) explain(ctx context.Context, closed bool) error {
	defer p.complete(closed)()
	causes, err := p.findCauses(ctx, closed && len(p.detours) > 0)
	if err != nil {
		return err
	}
	mentions := func(word string) bool {
		return slices.ContainsFunc(causes, func(c *cause) bool { return strings.Contains(c.say(), word) })
	}
	p.olderTargetsMatter = mentions(" target=")
	names := strings.Join(mapped(p.roots, func(r *root) string { return r.spec.Qualified() }), ", ")
	if len(p.roots) > 3 {
		names = fmt.Sprintf("the %d specs together", len(p.roots))
	}
	clash := &clashError{text: "cannot resolve " + names + ":" + describeCauses(causes)}
	clash.roots = mapped(p.roots, func(r *root) *spec.Spec { return r.spec })
	clash.wanted = p.wantedCompilers(causes)
	clash.aboutCompilers = len(clash.wanted) > 0 || mentions("%") || mentions("compiler")
	return clash
}

// errAboutCompilers matches a clash that another compiler might remove.
var errAboutCompilers = errors.New("the clash is about compilers")

// A clashError lists constraints that cannot hold together.
type clashError struct {
	text           string
	aboutCompilers bool
	roots          []*spec.Spec
	wanted         []*spec.Spec // compilers that might remove the clash, if they were built
}

func (e *clashError) Error() string { return e.text }

func (e *clashError) Is(target error) bool { return e.aboutCompilers && target == errAboutCompilers }

func (p *problem) findCauses(ctx context.Context, mayBeDetour bool) ([]*cause, error) {
	const brief, briefSearches, searches = 8, 24, 200
	anything := func(*cause) bool { return true }
	if !mayBeDetour {
		return p.clash(ctx, searches, anything)
	}
	causes, err := p.clash(ctx, briefSearches, anything)
	isDetour := func(why *cause) bool { return slices.Contains(p.detours, why) }
	if err != nil || len(causes) <= brief || !slices.ContainsFunc(causes, isDetour) {
		return causes, err
	}
	// To say why each of the many ways to a ^ dependency is shut would fill pages.
	return p.clash(ctx, searches, func(why *cause) bool { return isDetour(why) || p.isOfRoot(why) })
}

// isOfRoot reports whether a cause is part of a root spec or of a root's own recipe.
func (p *problem) isOfRoot(why *cause) bool {
	return slices.Contains(p.requests, why) || slices.ContainsFunc(p.roots, func(r *root) bool {
		return slices.ContainsFunc(r.ways, func(w way) bool {
			own := w.child.recipe
			return own != nil && len(own.Files) > 0 && own.Files[0].Path == why.pos.File
		})
	})
}

// clash returns the few suspects that leave the formula without a model, taking all other causes for granted.
func (p *problem) clash(ctx context.Context, searches int, suspect func(*cause) bool) ([]*cause, error) {
	// Each suspect gets a literal that switches its clauses on.
	cnf := p.cnf.Empty()
	switches := map[*cause]lit{nil: yes}
	causes := map[lit]*cause{}
	var all []lit
	blamed := p.blamed
	for i := range p.cnf.Len() {
		var why *cause
		if len(blamed) > 0 && blamed[0].clause == i {
			why = blamed[0].why
			blamed = blamed[1:]
		}
		on, known := switches[why]
		if !known {
			if suspect(why) {
				on = cnf.NewLit()
				causes[on] = why
				all = append(all, on)
			}
			switches[why] = on
		}
		p.buffer = append(append(p.buffer[:0], p.cnf.Clause(i)...), on.Not())
		cnf.Add(p.buffer...)
	}
	core, err := sat.New(cnf).MinimalCore(ctx, all, searches)
	return mapped(core, func(on lit) *cause { return causes[on] }), err
}

// A finding is one line of an explanation. A directive in a loop makes only one.
type finding struct {
	pos     recipe.Pos
	texts   []string
	details string
}

func describeCauses(causes []*cause) string {
	const mostLines = 12
	subject := func(text string) string { name, _, _ := strings.Cut(text, " "); return name }
	var findings []*finding
	for _, c := range causes {
		text, details, _ := strings.Cut(c.say(), "\n")
		i := slices.IndexFunc(findings, func(f *finding) bool {
			return f.pos == c.pos && (f.texts[0] == text || c.pos.Line != 0 && subject(f.texts[0]) == subject(text))
		})
		if i < 0 {
			i = len(findings)
			findings = append(findings, &finding{pos: c.pos})
		}
		findings[i].texts = appendNew(findings[i].texts, text)
		findings[i].details = cmp.Or(findings[i].details, details)
	}
	lines := mapped(findings[:min(len(findings), mostLines)], (*finding).String)
	if len(findings) > mostLines {
		lines = append(lines, fmt.Sprintf("and %d more constraints", len(findings)-mostLines))
	}
	return "\n  - " + strings.Join(lines, "\n  - ")
}

func (f *finding) String() string {
	line := f.texts[0]
	if len(f.texts) > 1 {
		line += fmt.Sprintf(", and %d more like it", len(f.texts)-1)
	}
	if f.pos.File != "" {
		line += " (" + f.pos.String() + ")"
	}
	if f.details != "" {
		line += strings.ReplaceAll("\n"+f.details, "\n", "\n      ")
	}
	return line
}

func specText(s *spec.Spec) string {
	if s.IsEmpty() {
		return "being built"
	}
	return strings.TrimSpace(s.String())
}

func whenText(when *spec.Spec) string {
	if when.IsEmpty() {
		return ""
	}
	return " when " + specText(when)
}

func messageText(message string) string {
	if message == "" {
		return ""
	}
	return ": " + strings.Join(strings.Fields(message), " ")
}

// listText joins items, cutting a long list short.
func listText(items []string) string {
	const most = 8
	if len(items) > most {
		items = append(items[:most:most], fmt.Sprintf("and %d more", len(items)-most))
	}
	return strings.Join(items, ", ")
}

func (p *problem) describeMissing(name string) string {
	hint := "; add a repository that has it, or declare it under externals in packages.yaml"
	if len(p.asked[name]) > 0 {
		known := slices.Clone(p.recipes.Names())
		known = slices.AppendSeq(known, maps.Keys(p.externals))
		known = slices.AppendSeq(known, maps.Keys(p.Providers))
		slices.Sort(known)
		hint = cmp.Or(suggest.Hint(name, slices.Compact(known)), hint)
	}
	return name + " has no recipe and is not an external" + hint
}

func describeOptions(n *node) string {
	var externals []string
	for _, o := range n.options {
		if o.external != nil {
			externals = append(externals, o.external.Spec.String())
		}
	}
	if externals == nil {
		return "it has no external"
	}
	return "its externals are " + listText(externals)
}

func describeUnbuildable(n *node, section string) string {
	return fmt.Sprintf("%s may not be built (%s: buildable: false), and %s", n.name, section, describeOptions(n))
}

func describeDeprecated(n *node, allowed []spec.Version) string {
	others := ""
	if len(allowed) > 0 {
		others = " but " + listText(mapped(newestFirst(slices.Clone(allowed)), spec.Version.String))
	}
	return "all versions of " + n.name + others + " are deprecated; to allow them, set config:deprecated to true"
}

func describeProviders(v *virtual) string {
	var names []string
	for _, pr := range v.providers {
		if pr.node.compiler != nil {
			names = append(names, pr.node.compiler.description)
		} else {
			names = appendNew(names, pr.node.name)
		}
	}
	if names == nil {
		return "no compiler for " + v.name + " is known; put one on PATH or declare it under externals in packages.yaml"
	}
	if isLanguage(v.name) {
		return v.name + " can come only from the compilers " + listText(names)
	}
	return v.name + " can come only from " + listText(names)
}

func describeConditionalVariant(n *node, v *variant, text string) string {
	var conditions []string
	for _, d := range v.definitions {
		if permits(d, text) && !d.When.IsEmpty() {
			conditions = appendNew(conditions, specText(d.When))
		}
	}
	switch {
	case conditions == nil:
		return fmt.Sprintf("%s does not always allow %s=%s", n.name, v.name, text)
	case v.definitions[0].Kind == spec.Bool:
		return fmt.Sprintf("%s has the variant %s only when %s", n.name, v.name, strings.Join(conditions, " or "))
	}
	return fmt.Sprintf("%s has %s=%s only when %s", n.name, v.name, text, strings.Join(conditions, " or "))
}

// describeUnreachable says that a ^ dependency is not one, and when it would be.
func describeUnreachable(root *node, name string) string {
	text := fmt.Sprintf("^%s must be a direct dependency of %s, or one that it links to or runs", name, root.name)
	const mostHints = 3
	var hints []string
	// If the root has no way to it, the nearest package that has one is named.
	for i, below := 0, []*node{root}; i < len(below) && len(hints) == 0; i++ {
		n := below[i]
		for _, e := range n.edges {
			if e.runtime != no {
				below = appendNew(below, e.child)
			}
		}
		n.watched(spec.Edge{Spec: &spec.Spec{Name: name}}, func(u *use, _ lit) {
			for _, r := range u.rules {
				if len(watchedEdges(n, r)) == 0 {
					hints = appendNew(hints, fmt.Sprintf("\n%s (%s; %s)", describeRule(n, r), r.Types, r.Pos))
				}
			}
		})
	}
	return text + strings.Join(hints[:min(len(hints), mostHints)], "")
}

func describeRule(n *node, r rule) string {
	return n.name + " depends on " + r.Spec.String() + whenText(r.When)
}

// diagnose says, on a line of its own, why n can never match s.
func (p *problem) diagnose(n *node, s *spec.Spec) string {
	if n.compiler != nil && n.root != no && n.recipe != nil && p.notBuildable(n.recipe) == "" {
		return "" // the node that could be built has more to tell
	}
	if !slices.ContainsFunc(n.versions, s.Versions.Contains) {
		versions := mapped(newestFirst(slices.Clone(n.versions)), spec.Version.String)
		return fmt.Sprintf("\n%s has no version that matches @%s; it has %s", n.name, s.Versions, listText(versions))
	}
	if n.build == no {
		return fmt.Sprintf("\n%s cannot be built, and %s", n.name, describeOptions(n))
	}
	if s.Namespace != "" && s.Namespace != n.recipe.Namespace {
		return fmt.Sprintf("\n%s comes from the repository %s, unless a root or its own require names another",
			n.name, n.recipe.Namespace)
	}
	for _, want := range s.Variants {
		if text := diagnoseVariant(n, want); text != "" {
			return "\n" + text
		}
	}
	_, known := target.Lookup(s.Arch.Target)
	if !known && s.Arch.Target != "" && !strings.ContainsAny(s.Arch.Target, ":,*") {
		names := mapped(target.All(), func(t *target.Target) string { return t.Name })
		return "\n" + s.Arch.Target + " is not a known target" + suggest.Hint(s.Arch.Target, names)
	}
	fits := func(t *target.Target) bool { return target.Satisfies(t.Name, s.Arch.Target) }
	system := spec.Arch{Platform: s.Arch.Platform, OS: s.Arch.OS}
	if !p.arch.Satisfies(system) || !slices.ContainsFunc(p.targets, fits) {
		return fmt.Sprintf("\nthis machine is %s", p.arch)
	}
	if section := p.notBuildable(n.recipe); section != "" {
		return "\n" + describeUnbuildable(n, section)
	}
	for _, e := range s.Edges {
		if text := p.diagnoseEdge(n, e); text != "" {
			return text
		}
	}
	return ""
}

func diagnoseVariant(n *node, want spec.Variant) string {
	if want.Propagate && !n.defines(want.Name) || isImplicit(want.Name) || want.Name == "patches" {
		return ""
	}
	if !n.defines(want.Name) {
		var names []string
		for _, d := range n.recipe.Variants {
			names = appendNew(names, d.Name)
		}
		hint := cmp.Or(suggest.Hint(want.Name, names), "; it has "+cmp.Or(listText(names), "none"))
		return n.name + " has no variant " + want.Name + hint
	}
	v := n.variant(want.Name)
	var allowed []string
	for _, x := range v.values {
		if v.permits(x.text) {
			allowed = append(allowed, x.text)
		}
	}
	for _, text := range want.Values {
		if !v.permits(text) {
			return fmt.Sprintf("%s is not a value of %s's variant %s%s", text, n.name, v.name,
				cmp.Or(suggest.Hint(text, allowed), "; it takes "+listText(allowed)))
		}
	}
	return ""
}

func (p *problem) diagnoseEdge(n *node, e spec.Edge) string {
	var known []string
	for _, language := range languages() {
		if u := n.use(language); u != nil {
			for _, w := range u.ways {
				known = appendNew(known, w.child.name+"@"+w.child.options[0].version().String())
			}
		}
	}
	direct := slices.ContainsFunc(n.edges, func(have *edge) bool {
		return have.child.name == e.Spec.Name && have.child.compiler == nil
	})
	switch {
	case direct || n.use(e.Spec.Name) != nil:
		return ""
	case known == nil || !e.Direct:
		return fmt.Sprintf("\n%s does not depend directly on %s", n.name, e.Spec.Name)
	}
	text := fmt.Sprintf("\nthe compilers that %s can use are %s; declare others under externals in packages.yaml",
		n.name, listText(known))
	if hasOptions(e.Spec) {
		text += fmt.Sprintf("\noptions after %%%s belong to it, so write those of %s first", e.Spec.Name, n.name)
	}
	return text
}
