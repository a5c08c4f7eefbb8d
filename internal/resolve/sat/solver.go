// Package sat is a conflict-driven clause-learning solver with assumptions,
// and core-guided minimisation on top of it. It is deterministic, and is tuned
// for many short searches over large, easy formulas.
package sat

import (
	"context"
	"slices"
)

// A Lit is a variable or its negation.
type Lit int32

// The constants are the two literals of variable 0.
const (
	True  Lit = 0
	False Lit = 1
)

// Not returns the negation of l.
func (l Lit) Not() Lit { return l ^ 1 }

func (l Lit) variable() int32 { return int32(l >> 1) }

// A CNF is a list of clauses. The zero value is empty and ready to use.
type CNF struct {
	vars int32
	lits []Lit
	ends []int32
}

// NewLit returns a new variable.
func (c *CNF) NewLit() Lit {
	c.vars++
	return Lit(c.vars << 1)
}

// Add appends a clause, and reports false if a constant made that needless.
func (c *CNF) Add(clause ...Lit) bool {
	start := len(c.lits)
	if start+len(clause) > cap(c.lits) { // append alone would grow a long list in many small steps
		c.lits, c.ends = slices.Grow(c.lits, max(2*start, 4096)), slices.Grow(c.ends, max(2*len(c.ends), 2048))
	}
	for _, l := range clause {
		switch l {
		case True:
			c.lits = c.lits[:start]
			return false
		case False:
		default:
			c.lits = append(c.lits, l)
		}
	}
	c.ends = append(c.ends, int32(len(c.lits)))
	return true
}

// Len returns the number of clauses.
func (c *CNF) Len() int { return len(c.ends) }

// Clause returns the i-th clause.
func (c *CNF) Clause(i int) []Lit {
	if i == 0 {
		return c.lits[:c.ends[0]]
	}
	return c.lits[c.ends[i-1]:c.ends[i]]
}

// Mark returns a function that removes all that is added to c from now on.
func (c *CNF) Mark() (undo func()) {
	vars, lits, clauses := c.vars, len(c.lits), len(c.ends)
	return func() { c.vars, c.lits, c.ends = vars, c.lits[:lits], c.ends[:clauses] }
}

// Empty returns a CNF with the variables of c and no clauses.
func (c *CNF) Empty() *CNF { return &CNF{vars: c.vars} }

// A Model gives every literal a value.
type Model []bool

// Holds reports whether l is true in m.
func (m Model) Holds(l Lit) bool { return m[l] }

// A reason says why a literal is true: zero for a decision, the place of a
// clause in the arena, or the complement of a binary clause's other literal.
type reason int32

// A watch is a clause to visit when a literal becomes false. A binary clause
// has no place in the arena: the blocker is all that is left of it.
type watch struct {
	clause  reason
	blocker Lit
}

type variable struct {
	level  int32
	reason reason
	phase  bool
	seen   bool
}

// A Solver searches for models of a formula that can grow between searches.
type Solver struct {
	// Prefer lists literals to try first, so that a model is a greedy choice.
	Prefer []Lit
	// Check, if set, may refuse a model by returning a clause that it violates.
	Check func(Model) []Lit

	arena   []Lit // each clause is its length and then its literals
	watches [][]watch
	isTrue  []bool // by literal
	vars    []variable
	queue   queue

	trail      []Lit
	propagated int
	levels     []level
	assumed    []Lit
	preferred  int // the literals of Prefer before this one have values
	unsat      bool

	model Model
	core  []Lit // after a failed Solve, assumptions that cannot hold together

	learnt, marked, pair []Lit
}

// A level is where the search stood before a decision.
type level struct{ trail, preferred int }

// New returns a solver for the clauses that c has now.
func New(c *CNF) *Solver {
	n := int(c.vars) + 1
	spare := n + n/8 + 64 // room for the variables of Minimize
	s := &Solver{
		arena:   make([]Lit, 1, 1+len(c.lits)*3/4),
		watches: make([][]watch, 2*n, 2*spare),
		isTrue:  make([]bool, 2*n, 2*spare),
		vars:    make([]variable, n, spare),
		trail:   make([]Lit, 0, spare),
		queue:   newQueue(n, spare),
		pair:    make([]Lit, 2),
	}
	s.reserveWatches(c)
	s.assign(True, 0)
	for i := range c.Len() {
		switch clause := c.Clause(i); {
		case len(clause) > 1:
			s.attach(clause)
		case len(clause) == 0 || s.isTrue[clause[0].Not()]:
			s.unsat = true
		case !s.isTrue[clause[0]]:
			s.assign(clause[0], 0)
		}
	}
	s.unsat = s.unsat || s.propagate() != nil
	return s
}

// reserveWatches cuts all watch lists from one allocation.
func (s *Solver) reserveWatches(c *CNF) {
	counts := make([]int32, len(s.watches))
	total := 0
	for i := range c.Len() {
		clause := c.Clause(i)
		for _, l := range clause[:min(3, len(clause))] {
			counts[l]++
			total++
		}
	}
	slab := make([]watch, total)
	for l, n := range counts {
		s.watches[l], slab = slab[:0:n], slab[n:]
	}
}

// NewLit returns a new variable.
func (s *Solver) NewLit() Lit {
	s.watches = append(s.watches, nil, nil)
	s.isTrue = append(s.isTrue, false, false)
	s.vars = append(s.vars, variable{})
	s.queue.add()
	return Lit(len(s.isTrue) - 2)
}

// Fixed reports whether l is known to hold in every model.
func (s *Solver) Fixed(l Lit) bool { return s.isTrue[l] && s.vars[l.variable()].level == 0 }

// Add adds a clause.
func (s *Solver) Add(lits ...Lit) {
	clause := s.learnt[:0]
	free := 0
	for _, l := range lits {
		if s.Fixed(l) {
			return
		}
		if s.Fixed(l.Not()) || slices.Contains(clause, l) {
			continue
		}
		clause = append(clause, l)
		if last := len(clause) - 1; !s.isTrue[l.Not()] {
			clause[free], clause[last] = clause[last], clause[free]
			free++
		}
	}
	s.learnt = clause
	if free < 2 {
		s.backtrack(0)
	}
	switch len(clause) {
	case 0:
		s.unsat = true
	case 1:
		s.assign(clause[0], 0)
		s.unsat = s.unsat || s.propagate() != nil
	default:
		s.attach(clause)
	}
}

// attach watches the first two literals, and returns the reason for the first.
func (s *Solver) attach(clause []Lit) reason {
	var place reason
	if len(clause) > 2 {
		place = reason(len(s.arena))
		s.arena = append(append(s.arena, Lit(len(clause))), clause...)
	}
	a, b := clause[0], clause[1]
	s.watches[a] = append(s.watches[a], watch{place, b})
	s.watches[b] = append(s.watches[b], watch{place, a})
	if place == 0 {
		return ^reason(b)
	}
	return place
}

func (s *Solver) clause(place reason) []Lit {
	return s.arena[place+1 : place+1+reason(s.arena[place])]
}

func (s *Solver) assign(l Lit, why reason) {
	s.isTrue[l] = true
	v := &s.vars[l.variable()]
	v.level, v.reason = int32(len(s.levels)), why
	s.trail = append(s.trail, l)
}

func (s *Solver) assigned(l Lit) bool { return s.isTrue[l] || s.isTrue[l.Not()] }

func (s *Solver) backtrack(to int) {
	if to >= len(s.levels) {
		return
	}
	start := s.levels[to]
	for _, l := range s.trail[start.trail:] {
		s.isTrue[l] = false
		s.vars[l.variable()].phase = l&1 == 0
		s.queue.release(l.variable())
	}
	s.trail, s.propagated = s.trail[:start.trail], start.trail
	s.levels, s.preferred = s.levels[:to], start.preferred
}

// propagate assigns what the clauses imply, and returns a false clause if it meets one.
func (s *Solver) propagate() []Lit {
	for s.propagated < len(s.trail) {
		falsified := s.trail[s.propagated].Not()
		s.propagated++
		if conflict := s.visit(falsified); conflict != nil {
			return conflict
		}
	}
	return nil
}

func (s *Solver) visit(falsified Lit) (conflict []Lit) {
	watches, isTrue := s.watches[falsified], s.isTrue
	kept := 0
	for i, w := range watches {
		switch {
		case isTrue[w.blocker]:
		case w.clause != 0:
			var moved bool
			if w.blocker, moved, conflict = s.rewatch(w.clause, falsified); moved {
				continue
			}
		case isTrue[w.blocker.Not()]:
			s.pair[0], s.pair[1] = falsified, w.blocker
			conflict = s.pair
		default:
			s.assign(w.blocker, ^reason(falsified))
		}
		watches[kept] = w
		kept++
		if conflict != nil {
			kept += copy(watches[kept:], watches[i+1:])
			break
		}
	}
	s.watches[falsified] = watches[:kept]
	return conflict
}

// rewatch moves a clause's watch off a false literal, or else acts on the other watch.
func (s *Solver) rewatch(place reason, falsified Lit) (other Lit, moved bool, conflict []Lit) {
	clause := s.clause(place)
	if clause[0] == falsified {
		clause[0], clause[1] = clause[1], falsified
	}
	other = clause[0]
	if s.isTrue[other] {
		return other, false, nil
	}
	for k := 2; k < len(clause); k++ {
		if l := clause[k]; !s.isTrue[l.Not()] {
			clause[1], clause[k] = l, falsified
			s.watches[l] = append(s.watches[l], watch{place, other})
			return other, true, nil
		}
	}
	if s.isTrue[other.Not()] {
		return other, false, clause
	}
	s.assign(other, place)
	return other, false, nil
}

// Model returns the last model that was found. It does not cover newer variables.
func (s *Solver) Model() Model { return s.model }

const (
	// greedyConflicts is how long a search follows Prefer before it trusts only what it has learnt.
	greedyConflicts = 2000
	restartInterval = 200
)

// Solve reports whether there is a model in which the assumptions hold. The
// only error is that of ctx.
func (s *Solver) Solve(ctx context.Context, assumptions ...Lit) (bool, error) {
	shared := 0
	for shared < min(len(assumptions), len(s.assumed)) && assumptions[shared] == s.assumed[shared] {
		shared++
	}
	s.backtrack(shared)
	s.assumed = append(s.assumed[:0], assumptions...)
	s.core = nil

	for conflicts := 0; !s.unsat; {
		if conflict := s.propagate(); conflict != nil {
			s.learn(conflict)
			if conflicts++; conflicts%restartInterval == 0 {
				if err := ctx.Err(); err != nil {
					return false, err
				}
				s.backtrack(len(assumptions))
			}
			continue
		}
		if depth := len(s.levels); depth < len(assumptions) {
			if s.isTrue[assumptions[depth].Not()] {
				s.findCore(assumptions[depth])
				return false, nil
			}
			s.decide(assumptions[depth])
		} else if l, ok := s.pick(conflicts < greedyConflicts); ok {
			s.decide(l)
		} else if s.accept() {
			return true, nil
		}
	}
	return false, nil
}

func (s *Solver) decide(l Lit) {
	s.levels = append(s.levels, level{len(s.trail), s.preferred})
	if !s.isTrue[l] {
		s.assign(l, 0)
	}
}

func (s *Solver) pick(greedy bool) (Lit, bool) {
	for ; greedy && s.preferred < len(s.Prefer); s.preferred++ {
		if l := s.Prefer[s.preferred]; !s.assigned(l) {
			return l, true
		}
	}
	q := &s.queue
	for q.cursor != 0 && s.assigned(Lit(q.cursor<<1)) {
		q.cursor = q.links[q.cursor].older
	}
	l := Lit(q.cursor << 1)
	if !s.vars[q.cursor].phase {
		l = l.Not()
	}
	return l, q.cursor != 0
}

func (s *Solver) accept() bool {
	if s.Check != nil {
		if violated := s.Check(s.isTrue); violated != nil {
			s.Add(violated...)
			return false
		}
	}
	s.model = slices.Clone(s.isTrue)
	return true
}
