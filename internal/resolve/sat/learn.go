package sat

import (
	"cmp"
	"slices"
)

// causes returns the false literals that made l true.
func (s *Solver) causes(l Lit) []Lit {
	switch why := s.vars[l.variable()].reason; {
	case why > 0:
		return s.clause(why)[1:]
	case why < 0:
		s.pair[0] = Lit(^why)
		return s.pair[:1]
	}
	return nil
}

// mark notes a literal that a conflict depends on, unless it is noted already or a plain fact.
func (s *Solver) mark(l Lit) bool {
	v := &s.vars[l.variable()]
	if v.seen || v.level == 0 {
		return false
	}
	v.seen = true
	s.marked = append(s.marked, l)
	return true
}

func (s *Solver) unmark() {
	for _, l := range s.marked {
		s.vars[l.variable()].seen = false
	}
	s.marked = s.marked[:0]
}

func (s *Solver) levelOf(l Lit) int { return int(s.vars[l.variable()].level) }

// learn derives the first-UIP clause of a conflict, jumps back and asserts it.
func (s *Solver) learn(conflict []Lit) {
	if len(s.levels) == 0 {
		s.unsat = true
		return
	}
	learnt := s.learnt[:0]
	learnt = append(learnt, False) // room for the literal to assert
	for open, next := 0, len(s.trail)-1; ; next-- {
		for _, l := range conflict {
			if !s.mark(l) {
				continue
			}
			if s.levelOf(l) == len(s.levels) {
				open++
			} else {
				learnt = append(learnt, l)
			}
		}
		for !s.vars[s.trail[next].variable()].seen {
			next--
		}
		if open--; open == 0 {
			learnt[0] = s.trail[next].Not()
			break
		}
		conflict = s.causes(s.trail[next])
	}
	learnt = learnt[:1+len(slices.DeleteFunc(learnt[1:], s.redundant))]
	s.learnt = learnt
	s.bump()

	if len(learnt) == 1 {
		s.backtrack(0)
		s.assign(learnt[0], 0)
		return
	}
	for i := 2; i < len(learnt); i++ {
		if s.levelOf(learnt[i]) > s.levelOf(learnt[1]) {
			learnt[1], learnt[i] = learnt[i], learnt[1]
		}
	}
	s.backtrack(s.levelOf(learnt[1]))
	s.assign(learnt[0], s.attach(learnt))
}

// redundant reports whether the rest of a learnt clause implies one of its literals.
func (s *Solver) redundant(l Lit) bool {
	causes := s.causes(l.Not())
	return causes != nil && !slices.ContainsFunc(causes, func(c Lit) bool {
		v := &s.vars[c.variable()]
		return !v.seen && v.level > 0
	})
}

// bump moves the variables of a conflict to the front of the queue, in the order that they had.
func (s *Solver) bump() {
	links := s.queue.links
	slices.SortFunc(s.marked, func(a, b Lit) int {
		return cmp.Compare(links[a.variable()].stamp, links[b.variable()].stamp)
	})
	for _, l := range s.marked {
		s.queue.toFront(l.variable())
	}
	s.unmark()
}

// findCore collects the assumptions that made another one false. It then undoes
// them, so that clauses about them can be added without starting afresh.
func (s *Solver) findCore(failed Lit) {
	s.core = []Lit{failed}
	earliest := len(s.levels)
	s.mark(failed)
	for i := 0; i < len(s.marked); i++ {
		implied := s.marked[i].Not()
		causes := s.causes(implied)
		if causes == nil {
			s.core = append(s.core, implied)
			earliest = min(earliest, s.levelOf(implied)-1)
		}
		for _, l := range causes {
			s.mark(l)
		}
	}
	s.unmark()
	s.backtrack(earliest)
}

// A queue orders the variables for decisions, those of recent conflicts first.
// Variable 0 ends the list.
type queue struct {
	links  []link
	front  int32
	cursor int32 // every newer variable has a value
}

type link struct {
	older, newer int32
	stamp        int64
}

// newQueue puts the variables in the order in which they were made.
func newQueue(n, capacity int) queue {
	q := queue{links: make([]link, n, capacity)}
	for v := int32(n) - 1; v > 0; v-- {
		q.push(v)
	}
	q.cursor = q.front
	return q
}

func (q *queue) push(v int32) {
	q.links[v] = link{older: q.front, stamp: q.links[q.front].stamp + 1}
	q.links[q.front].newer = v
	q.front = v
}

func (q *queue) add() {
	q.links = append(q.links, link{})
	q.push(int32(len(q.links) - 1))
	q.cursor = q.front
}

func (q *queue) toFront(v int32) {
	if v == q.front {
		return
	}
	l := q.links[v]
	q.links[l.older].newer, q.links[l.newer].older = l.newer, l.older
	q.push(v)
}

// release notes that v has lost its value.
func (q *queue) release(v int32) {
	if q.links[v].stamp > q.links[q.cursor].stamp {
		q.cursor = v
	}
}
