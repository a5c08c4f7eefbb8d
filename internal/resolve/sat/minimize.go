package sat

import (
	"context"
	"slices"
)

// A Rung costs Weight if its literal is true.
type Rung struct {
	Lit    Lit
	Weight int
}

// A Ladder is a cost that rises in steps. The clauses must make each rung imply
// the one before it.
type Ladder []Rung

// Cost returns what the ladders cost in m.
func (m Model) Cost(ladders []Ladder) (cost int) {
	for _, ladder := range ladders {
		for _, rung := range ladder {
			if !m[rung.Lit] {
				break
			}
			cost += rung.Weight
		}
	}
	return cost
}

// A soft is a literal that is assumed false until cores have used up its weight.
type soft struct {
	lit    Lit
	weight int
	above  []Ladder // the rungs that take its place then
}

// A minimizer runs the OLL algorithm: every core raises the lower bound, and is
// replaced by a ladder that counts how many more of its literals are true.
type minimizer struct {
	*Solver
	softs        []*soft
	byLit        map[Lit]*soft
	lower, upper int
}

// Minimize finds a model in which the ladders cost least, and rules out all
// that cost more, so that successive calls optimise lexicographically. The
// solver must have a model that covers the ladders' literals.
func (s *Solver) Minimize(ctx context.Context, ladders []Ladder) error {
	m := minimizer{Solver: s, byLit: map[Lit]*soft{}, upper: s.model.Cost(ladders)}
	for _, ladder := range ladders {
		m.offer(ladder)
	}
	var assumptions []Lit
	for m.dropFixed(); m.lower < m.upper; m.dropFixed() {
		assumptions = assumptions[:0]
		for _, item := range m.softs {
			assumptions = append(assumptions, item.lit.Not())
		}
		found, err := s.Solve(ctx, assumptions...)
		if err != nil {
			return err
		}
		if found {
			break
		}
		m.relax(s.core)
	}
	for _, item := range m.softs {
		s.Add(item.lit.Not())
	}
	return nil
}

// offer makes a soft of the lowest rung that is still open.
func (m *minimizer) offer(ladder Ladder) {
	for len(ladder) > 0 && m.Fixed(ladder[0].Lit) {
		m.lower += ladder[0].Weight
		ladder = ladder[1:]
	}
	if len(ladder) == 0 || m.Fixed(ladder[0].Lit.Not()) {
		return
	}
	item := m.byLit[ladder[0].Lit]
	if item == nil {
		item = &soft{lit: ladder[0].Lit}
		m.byLit[item.lit] = item
		m.softs = append(m.softs, item)
	}
	item.weight += ladder[0].Weight
	if len(ladder) > 1 {
		item.above = append(item.above, ladder[1:])
	}
}

// pay takes weight off a soft, and retires it when none is left.
func (m *minimizer) pay(item *soft, weight int) {
	if item.weight -= weight; item.weight > 0 {
		return
	}
	delete(m.byLit, item.lit)
	for _, ladder := range item.above {
		m.offer(ladder)
	}
}

// dropFixed removes the softs that are used up or no longer a choice.
func (m *minimizer) dropFixed() {
	for i := 0; i < len(m.softs); i++ {
		if item := m.softs[i]; item.weight > 0 && m.Fixed(item.lit) {
			m.lower += item.weight
			m.pay(item, item.weight)
		}
	}
	m.softs = slices.DeleteFunc(m.softs, func(item *soft) bool {
		return item.weight == 0 || m.Fixed(item.lit.Not())
	})
}

func (m *minimizer) relax(core []Lit) {
	items := make([]*soft, len(core))
	lits := make([]Lit, len(core))
	weight := m.upper
	for i, assumption := range core {
		lits[i] = assumption.Not()
		items[i] = m.byLit[lits[i]]
		weight = min(weight, items[i].weight)
	}
	m.lower += weight
	for _, item := range items {
		m.pay(item, weight)
	}
	m.Add(lits...)
	// Counts that would cost more than the known model need not be told apart.
	counts := m.count(lits, (m.upper-m.lower)/weight+2)
	var ladder Ladder
	for _, l := range counts[1:] {
		ladder = append(ladder, Rung{l, weight})
	}
	m.offer(ladder)
}

// count returns literals that are true if at least 1, 2, ... limit of lits are.
func (s *Solver) count(lits []Lit, limit int) []Lit {
	if len(lits) == 1 {
		return lits
	}
	left, right := s.count(lits[:len(lits)/2], limit), s.count(lits[len(lits)/2:], limit)
	sums := make([]Lit, min(len(lits), limit))
	for i := range sums {
		sums[i] = s.NewLit()
		if i > 0 {
			s.Add(sums[i].Not(), sums[i-1])
		}
	}
	left, right = append([]Lit{True}, left...), append([]Lit{True}, right...)
	for i, a := range left {
		for j, b := range right {
			if i+j > 0 && i+j <= len(sums) {
				s.Add(a.Not(), b.Not(), sums[i+j-1])
			}
		}
	}
	return sums
}
