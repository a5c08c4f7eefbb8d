package buildcache

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"rcache/buildcache/runenv"
	"rcache/relocate"
	"rcache/spec"
)

// This file decides what the paths in an archive stand for once another entry shares it.

// A NoCounterpartError reports a path in an entry's files for which a new graph has no place.
type NoCounterpartError struct {
	From   Ref
	Prefix Prefix
}

func (e *NoCounterpartError) Error() string {
	const message = "%s names the prefix of %s, and nothing in the new graph can take its place"
	return fmt.Sprintf(message, e.From, e.Prefix.Ref)
}

// named tells, by position, which prefixes have a site. The list ends with the last that has one.
func (p relocationPlan) named() (isNamed []bool) {
	const mostPrefixes = 1 << 20 // an install refuses a plan with sites of no prefix
	for _, f := range p.Files {
		if f.File == nil {
			continue
		}
		for _, site := range f.Sites {
			position := site.Prefix()
			if position < 0 || position > mostPrefixes {
				continue
			}
			isNamed = append(isNamed, make([]bool, max(0, position+1-len(isNamed)))...)
			isNamed[position] = true
		}
	}
	return isNamed
}

// prefixesFor returns the prefixes of a package that has m's archive. Those that the files name keep their
// paths and their positions, to which the plan refers. The others make room for those of a new run environment.
func (m *Manifest) prefixesFor(pkg Package, isNamed []bool, counterparts map[string]*spec.Node) ([]Prefix, error) {
	isSplice := pkg.Node.BuildSpec() != nil
	var prefixes []Prefix
	var free []int
	for i, old := range m.Prefixes {
		isNeeded := isSplice || i == 0 || i < len(isNamed) && isNamed[i] // the first is the own prefix
		if !isNeeded {
			free = append(free, i)
			prefixes = append(prefixes, prefixes[0]) // a repeat does no harm
			continue
		}
		prefix, ok := old.standingFor(pkg.Node, counterparts)
		if !ok {
			return nil, &NoCounterpartError{m.Ref, old}
		}
		prefixes = append(prefixes, prefix)
	}
	if isSplice {
		return prefixes, nil // it keeps the run environment too
	}

	wanted, err := namedBy(pkg.RunEnv, pkg.Prefixes)
	if err != nil {
		return nil, err
	}
	for _, today := range wanted {
		same := slices.IndexFunc(prefixes, today.hasPath)
		switch {
		case same >= 0 && (prefixes[same].Role != today.Role || prefixes[same].Hash != today.Hash):
			return nil, &NoCounterpartError{m.Ref, m.Prefixes[min(same, len(m.Prefixes)-1)]}
		case same >= 0:
		case len(free) > 0:
			prefixes[free[0]] = today
			free = free[1:]
		default:
			prefixes = append(prefixes, today)
		}
	}
	for len(free) > 0 && free[len(free)-1] == len(prefixes)-1 {
		free = free[:len(free)-1]
		prefixes = prefixes[:len(prefixes)-1]
	}
	return prefixes, nil
}

// standingFor returns the prefix as the entry of another node has it. It reports false if nothing can take its place.
func (p Prefix) standingFor(root *spec.Node, counterparts map[string]*spec.Node) (Prefix, bool) {
	node := counterparts[p.Hash]
	if p.Role == OwnPrefix {
		node = root
	}
	switch {
	case p.Role != OwnPrefix && p.Hash == "":
		return p, true
	case node == nil:
		return p, false
	case node.Hash == p.Hash:
		return p, true
	}

	old := p
	p.Unique = old.isUnique()
	p.Ref = RefOf(node)
	isSplice := root.BuildSpec() != nil
	if isSplice {
		p.BuiltAs = cmp.Or(old.BuiltAs, old.Hash)
	}
	switch {
	case p.Role == OwnPrefix:
		return p, true
	case p.IsBuiltCompiler():
		return p, isSplice || node.External == nil
	case p.Role == CompilerPrefix:
		isSameProgram := filepath.Clean(node.External.Compiler(p.Language)) == filepath.Clean(cmp.Or(p.Program, p.Path))
		return p, isSplice || isSameProgram
	case node.External == nil:
		p.Role = DependencyPrefix
		p.Now = ""
	default:
		p.Role = ExternalPrefix
		p.Now = filepath.Clean(node.External.Prefix)
		if p.Now == p.Path {
			p.Now = ""
		}
	}
	// Only a splice may put a package of another kind, or an external from elsewhere, in a place.
	return p, isSplice || p.Role == old.Role && p.Now == ""
}

// namedBy returns those of the candidates that a run environment names, in its order.
func namedBy(ops runenv.Ops, candidates []Prefix) ([]Prefix, error) {
	if len(ops) == 0 {
		return nil, nil
	}
	scanner, err := newScanner(candidates)
	if err != nil {
		return nil, err
	}
	var named []Prefix
	for _, site := range sitesIn(ops, scanner) {
		if prefix := candidates[site.Prefix()]; !slices.ContainsFunc(named, prefix.hasPath) {
			named = append(named, prefix)
		}
	}
	return named, nil
}

func (p Prefix) hasPath(other Prefix) bool { return p.Path == other.Path }

// sitesIn lists the sites in all values of a run environment.
func sitesIn(ops runenv.Ops, scanner *relocate.Scanner) (sites []relocate.Site) {
	ops.Rewrite(func(value string) string {
		if found := scanner.Text(value, relocate.Text); found != nil {
			sites = append(sites, found.Sites...)
		}
		return value
	})
	return sites
}
