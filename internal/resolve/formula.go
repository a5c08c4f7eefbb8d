package resolve

import (
	"slices"

	"rcache/internal/recipe"
	"rcache/internal/resolve/sat"
)

type lit = sat.Lit

const (
	yes = sat.True
	no  = sat.False
)

// A cause is the constraint, as a person wrote it, that some clauses stand for.
// Clauses that only define literals have none.
type cause struct {
	pos recipe.Pos
	say func() string
}

// A blame gives a clause its cause.
type blame struct {
	clause int
	why    *cause
}

// A formula is a growing list of clauses with their causes.
type formula struct {
	cnf    sat.CNF
	blamed []blame // in the order of the clauses
	gates  map[uint64]lit
	// supports are complete only as far as recipes are loaded.
	supports []*support
	// temporary is set while the clauses of a single search are added.
	temporary bool
	buffer    []lit
}

// A support is a literal that holds only for one of its reasons. A recipe that
// is loaded later may add a reason, so that rule is stated anew for each search.
type support struct {
	on      lit
	reasons []lit
	// why, if set, explains a failure for want of a reason.
	why *cause
}

func (f *formula) newLit() lit { return f.cnf.NewLit() }

func (f *formula) add(clause ...lit) { f.addFor(nil, clause...) }

func (f *formula) addFor(why *cause, clause ...lit) {
	if f.cnf.Add(clause...) && why != nil {
		f.blamed = append(f.blamed, blame{f.cnf.Len() - 1, why})
	}
}

// needsOne says that if l holds, so does one of the ways.
func (f *formula) needsOne(why *cause, l lit, ways []lit) {
	f.buffer = append(append(f.buffer[:0], l.Not()), ways...)
	f.addFor(why, f.buffer...)
}

// forbid says that l and all of the others cannot hold together.
func (f *formula) forbid(why *cause, l lit, others []lit) {
	f.buffer = append(f.buffer[:0], l.Not())
	for _, other := range others {
		f.buffer = append(f.buffer, other.Not())
	}
	f.addFor(why, f.buffer...)
}

func (f *formula) newSupport() *support {
	s := &support{on: f.newLit()}
	f.supports = append(f.supports, s)
	return s
}

// feed makes reason sufficient for s.
func (f *formula) feed(why *cause, s *support, reason lit) {
	if reason != no {
		f.addFor(why, reason.Not(), s.on)
		s.reasons = append(s.reasons, reason)
	}
}

func (f *formula) and(a, b lit) lit {
	if a > b {
		a, b = b, a
	}
	switch {
	case a == yes || a == b:
		return b
	case a == no || a == b.Not():
		return no
	}
	key := uint64(a)<<32 | uint64(b)
	gate, ok := f.gates[key]
	if !ok {
		gate = f.newLit()
		f.add(gate.Not(), a)
		f.add(gate.Not(), b)
		f.add(gate, a.Not(), b.Not())
		if !f.temporary {
			f.gates[key] = gate
		}
	}
	return gate
}

func (f *formula) or(a, b lit) lit { return f.and(a.Not(), b.Not()).Not() }

func (f *formula) allOf(lits []lit) lit {
	if slices.Contains(lits, no) {
		return no
	}
	all := yes
	for _, l := range lits {
		all = f.and(all, l)
	}
	return all
}

// anyOf may reorder lits.
func (f *formula) anyOf(lits []lit) lit {
	slices.Sort(lits)
	switch {
	case len(lits) == 0:
		return no
	case lits[0] == yes:
		return yes
	case len(lits) == 1:
		return lits[0]
	case lits[0] == no || lits[0] == lits[1]:
		return f.anyOf(lits[1:])
	case len(lits) == 2:
		return f.or(lits[0], lits[1])
	}
	gate := f.newLit()
	f.define(gate, lits...)
	return gate
}

// define makes l hold exactly when one of the ways does.
func (f *formula) define(l lit, ways ...lit) {
	for _, way := range ways {
		f.add(way.Not(), l)
	}
	f.needsOne(nil, l, ways)
}

// An exclusion lets at most one of a growing list of literals hold.
type exclusion struct {
	why *cause
	// recent holds the latest literals; its first may stand for all before them.
	recent []lit
}

// exclude adds l to x, which binds only while guard holds.
func (f *formula) exclude(x *exclusion, guard, l lit) {
	if len(x.recent) == 4 {
		earlier := f.newLit()
		for _, other := range x.recent {
			f.add(other.Not(), earlier)
		}
		x.recent = append(x.recent[:0], earlier)
	}
	for _, other := range x.recent {
		f.addFor(x.why, guard.Not(), other.Not(), l.Not())
	}
	x.recent = append(x.recent, l)
}

func (f *formula) atMostOne(why *cause, lits []lit) {
	x := exclusion{why: why}
	for _, l := range lits {
		f.exclude(&x, yes, l)
	}
}

// pick returns n literals, of which one holds if l does, and otherwise none.
func (f *formula) pick(why *cause, l lit, n int) []lit {
	if n == 1 {
		return []lit{l}
	}
	ways := make([]lit, n)
	for i := range ways {
		ways[i] = f.newLit()
		f.add(ways[i].Not(), l)
	}
	f.needsOne(why, l, ways)
	f.atMostOne(nil, ways)
	return ways
}

// A price is what one of several exclusive alternatives costs.
type price struct {
	on     lit
	weight int
}

// ladder returns the cost of whichever alternative holds.
func (f *formula) ladder(prices []price) sat.Ladder {
	prices = slices.DeleteFunc(prices, func(p price) bool { return p.weight == 0 || p.on == no })
	if len(prices) == 1 {
		return sat.Ladder{{Lit: prices[0].on, Weight: prices[0].weight}}
	}
	weights := make([]int, len(prices))
	for i, p := range prices {
		weights[i] = p.weight
	}
	ladder, rungFor := f.rungs(weights)
	for _, p := range prices {
		f.add(p.on.Not(), rungFor(p.weight))
	}
	return ladder
}

// rungs returns a ladder that can cost each of the weights, and a function that
// gives the literal for "at least this one of them".
func (f *formula) rungs(weights []int) (sat.Ladder, func(weight int) lit) {
	weights = append(slices.Clone(weights), 0)
	slices.Sort(weights)
	weights = slices.Compact(weights)
	ladder := make(sat.Ladder, len(weights)-1)
	for i := range ladder {
		ladder[i] = sat.Rung{Lit: f.newLit(), Weight: weights[i+1] - weights[i]}
		if i > 0 {
			f.add(ladder[i].Lit.Not(), ladder[i-1].Lit)
		}
	}
	return ladder, func(weight int) lit {
		if i, _ := slices.BinarySearch(weights, weight); i > 0 {
			return ladder[i-1].Lit
		}
		return yes
	}
}

// beginTemporary returns the function that takes back all that is added from now on.
func (f *formula) beginTemporary() (end func()) {
	undo := f.cnf.Mark()
	blamed := len(f.blamed)
	f.temporary = true
	return func() {
		undo()
		f.blamed = f.blamed[:blamed]
		f.temporary = false
	}
}
