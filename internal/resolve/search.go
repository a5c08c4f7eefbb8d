package resolve

import (
	"context"
	"slices"
	"strings"

	"rcache/internal/recipe"
	"rcache/internal/resolve/sat"
)

// solve returns the best model. Each round searches what is expanded so far,
// and the next adds the stubs that its answer holds.
func (p *problem) solve(ctx context.Context) (sat.Model, error) {
	var stubs []*node
	for {
		if err := p.expandAll(ctx, stubs); err != nil {
			return nil, err
		}
		s, costs := p.newSolver(true)
		found, err := s.Solve(ctx)
		if err != nil {
			return nil, err
		}
		if !found {
			if stubs, err = p.stubsToTry(ctx); err != nil {
				return nil, err
			}
			continue
		}
		// A first model is greedy, and so close enough to the best to say what to load.
		stubs = p.stubsWhere(s.Model().Holds)
		if i := slices.IndexFunc(stubs, func(n *node) bool { return n.loadErr != nil }); i >= 0 && !p.optionalRoots {
			return nil, stubs[i].loadErr
		}
		if len(stubs) == 0 {
			if err := p.minimize(ctx, s, costs); err != nil {
				return nil, err
			}
			stubs = p.stubsWhere(s.Model().Holds)
		}
		switch {
		case len(stubs) > 0:
			p.ruleOutBroken(stubs)
		case p.exhausted || !p.paysForDetour(s.Model(), costs):
			return s.Model(), nil
		default:
			p.fail(p.exhaust(ctx))
		}
	}
}

func (p *problem) stubsWhere(test func(present lit) bool) (stubs []*node) {
	for _, n := range p.nodes {
		if !n.ready && test(n.present.on) {
			stubs = append(stubs, n)
		}
	}
	return stubs
}

// ruleOutBroken gives up on recipes that failed to load and are only an alternative.
func (p *problem) ruleOutBroken(stubs []*node) {
	for _, n := range stubs {
		if n.loadErr != nil {
			p.addFor(because(recipe.Pos{}, "%v", n.loadErr), n.present.on.Not())
		}
	}
}

// stubsToTry is for when the expanded recipes hold no answer. Others might, by
// bringing in a ^ dependency or setting a sticky variant, so as a last resort
// all that the roots can reach is expanded. After that, the error explains the clash.
func (p *problem) stubsToTry(ctx context.Context) ([]*node, error) {
	s, _ := p.newSolver(false)
	found, err := s.Solve(ctx)
	if err != nil {
		return nil, err
	}
	if !found {
		return nil, p.explain(ctx, false)
	}
	stubs := p.stubsWhere(s.Model().Holds)
	if len(stubs) > 0 {
		p.ruleOutBroken(stubs)
		return stubs, nil
	}
	if p.exhausted {
		return nil, p.explain(ctx, true)
	}
	return nil, p.exhaust(ctx)
}

// exhaust expands all that the roots can reach.
func (p *problem) exhaust(ctx context.Context) error {
	p.exhausted = true
	for done := 0; done < len(p.nodes); {
		stubs := p.nodes[done:]
		done = len(p.nodes)
		if err := p.expandAll(ctx, stubs); err != nil {
			return err
		}
		p.ruleOutBroken(stubs)
	}
	return nil
}

// paysForDetour reports whether a model departs from the defaults, perhaps to
// reach a ^ dependency that they do not bring. A stub might bring it for less.
func (p *problem) paysForDetour(m sat.Model, costs objective) bool {
	unexpected := slices.ContainsFunc(p.nodes, func(n *node) bool {
		return slices.ContainsFunc(n.mentioned, func(w way) bool {
			return m.Holds(w.on) && !comesByDefault(m, n, w.child)
		})
	})
	costsSomething := func(ladders []sat.Ladder) bool { return m.Cost(ladders) > 0 }
	return unexpected && slices.ContainsFunc(costs[requirements:builds], costsSomething)
}

// complete adds what has to be said anew as the formula grows, and returns the
// function that takes it back. If closed is set, that includes taking the
// expanded recipes for all that there are.
func (p *problem) complete(closed bool) (undo func()) {
	end := p.beginTemporary()
	permanent := p.costs
	for _, n := range p.nodes {
		if !n.ready {
			continue
		}
		p.provideTogether(n)
		p.shareExtendee(n)
		p.noteUseAsLibrary(n)
		// Nothing can depend on the only root, so no recipe to come can set its variants.
		settled := closed || n.root == yes && len(p.roots) == 1
		for i := 0; i < len(n.variants) && n.build != no; i++ {
			p.chargeVariant(n, n.variants[i])
			if settled {
				p.closeVariant(n, n.variants[i])
			}
		}
	}
	for _, v := range p.virtualList {
		p.chargeProviders(v)
	}
	for i := range p.ceilings {
		p.enforceCeiling(&p.ceilings[i])
	}
	p.preferRoots()
	p.unify()
	for i := 0; i < len(p.supports) && closed; i++ {
		p.needsOne(p.supports[i].why, p.supports[i].on, p.supports[i].reasons)
	}
	return func() {
		end()
		p.costs = permanent
	}
}

func (p *problem) newSolver(closed bool) (*sat.Solver, objective) {
	defer p.complete(closed)()
	s := sat.New(&p.cnf)
	s.Check = p.check
	s.Prefer = p.preferred[:0]
	for _, ladders := range p.costs {
		for _, ladder := range ladders {
			for _, rung := range ladder {
				s.Prefer = append(s.Prefer, rung.Lit.Not())
			}
		}
	}
	p.preferred = s.Prefer
	return s, p.costs
}

func (p *problem) minimize(ctx context.Context, s *sat.Solver, costs objective) error {
	for l, ladders := range costs {
		if level(l) == versionsOnEdges {
			ladders = p.edgeCosts(s)
			if _, err := s.Solve(ctx); err != nil {
				return err
			}
		}
		if err := s.Minimize(ctx, ladders); err != nil || p.optionalRoots {
			return err
		}
	}
	return nil
}

// check returns a clause against a model that breaks one of the rules that are
// too many to state in advance, or nil.
func (p *problem) check(m sat.Model) []lit {
	why, clause := p.cycleIn(m)
	for i := 0; i < len(p.nodes) && clause == nil; i++ {
		if n := p.nodes[i]; m.Holds(n.build) {
			why, clause = invalidChoice(n, m)
		}
	}
	if clause != nil {
		p.addFor(why, clause...)
	}
	return clause
}

func (p *problem) cycleIn(m sat.Model) (*cause, []lit) {
	const (
		unseen = iota
		onPath
		done
	)
	state := make([]uint8, len(p.nodes))
	var path []*edge
	var visit func(*node) bool
	visit = func(n *node) bool {
		if state[n.id] != unseen {
			return state[n.id] == onPath
		}
		state[n.id] = onPath
		for _, e := range n.edges {
			if m.Holds(e.on) {
				path = append(path, e)
				if visit(e.child) {
					return true
				}
				path = path[:len(path)-1]
			}
		}
		state[n.id] = done
		return false
	}
	if !slices.ContainsFunc(p.nodes, visit) {
		return nil, nil
	}
	start := path[len(path)-1].child
	path = path[slices.IndexFunc(path, func(e *edge) bool { return e.parent == start }):]
	names := strings.Join(mapped(path, func(e *edge) string { return e.parent.name }), " -> ")
	return because(recipe.Pos{}, "dependencies cannot form a cycle: %s -> %s", names, start.name),
		mapped(path, func(e *edge) lit { return e.on.Not() })
}
