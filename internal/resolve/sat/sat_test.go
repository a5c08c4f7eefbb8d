package sat

import (
	"math/rand/v2"
	"slices"
	"testing"
)

type instance struct {
	cnf    CNF
	vars   []Lit
	levels [][]Ladder
}

func (in *instance) anyLit(r *rand.Rand) Lit { return in.vars[r.IntN(len(in.vars))] ^ Lit(r.IntN(2)) }

func randomInstance(r *rand.Rand) *instance {
	in := &instance{}
	for range 4 + r.IntN(8) {
		in.vars = append(in.vars, in.cnf.NewLit())
	}
	for range r.IntN(4 * len(in.vars)) {
		clause := make([]Lit, 2+r.IntN(3))
		for i := range clause {
			clause[i] = in.anyLit(r)
		}
		in.cnf.Add(clause...)
	}
	in.levels = make([][]Ladder, 3)
	for i := range in.levels {
		for range r.IntN(12) {
			ladder := Ladder{{in.anyLit(r), 1 + r.IntN(4)}}
			if r.IntN(5) == 0 {
				ladder = append(ladder, Rung{in.anyLit(r), 1 + r.IntN(4)})
				in.cnf.Add(ladder[1].Lit.Not(), ladder[0].Lit)
			}
			in.levels[i] = append(in.levels[i], ladder)
		}
	}
	return in
}

func (in *instance) allows(m Model) bool {
	for i := range in.cnf.Len() {
		if !slices.ContainsFunc(in.cnf.Clause(i), m.Holds) {
			return false
		}
	}
	return true
}

func (in *instance) costs(m Model) (costs []int) {
	for _, level := range in.levels {
		costs = append(costs, m.Cost(level))
	}
	return costs
}

func (in *instance) models() (models []Model) {
	m := make(Model, 2*len(in.vars)+2)
	for bits := range 1 << len(in.vars) {
		for i, l := range in.vars {
			m[l] = bits>>i&1 == 1
			m[l.Not()] = !m[l]
		}
		if in.allows(m) {
			models = append(models, slices.Clone(m))
		}
	}
	return models
}

func TestMinimizeAgreesWithEnumeration(t *testing.T) {
	for seed := range uint64(3000) {
		in := randomInstance(rand.New(rand.NewPCG(seed, 1)))
		models := in.models()
		s := New(&in.cnf)
		if found, _ := s.Solve(t.Context()); found != (len(models) > 0) {
			t.Fatalf("seed %d: found = %v, but there are %d models", seed, found, len(models))
		} else if !found {
			continue
		}
		for _, level := range in.levels {
			if err := s.Minimize(t.Context(), level); err != nil {
				t.Fatal(err)
			}
		}
		best := slices.MinFunc(models, func(a, b Model) int { return slices.Compare(in.costs(a), in.costs(b)) })
		if got, want := in.costs(s.Model()), in.costs(best); !in.allows(s.Model()) || !slices.Equal(got, want) {
			t.Fatalf("seed %d: costs %v, want %v", seed, got, want)
		}
	}
}

func TestCoresAreMinimalSubsetsOfTheAssumptions(t *testing.T) {
	for seed := range uint64(1000) {
		r := rand.New(rand.NewPCG(seed, 2))
		in := randomInstance(r)
		models := in.models()
		possible := func(lits []Lit) bool {
			return slices.ContainsFunc(models, func(m Model) bool {
				return !slices.ContainsFunc(lits, func(l Lit) bool { return !m[l] })
			})
		}
		s := New(&in.cnf)
		var assumptions []Lit
		for range 10 {
			assumptions = append(assumptions[:r.IntN(len(assumptions)+1)], in.anyLit(r), in.anyLit(r))
			found, _ := s.Solve(t.Context(), assumptions...)
			if found != possible(assumptions) {
				t.Fatalf("seed %d: assuming %v: found = %v", seed, assumptions, found)
			} else if found {
				continue
			}
			core, _ := s.MinimalCore(t.Context(), slices.Compact(slices.Sorted(slices.Values(assumptions))), 100)
			if possible(core) {
				t.Fatalf("seed %d: %v is no core", seed, core)
			}
			for i, l := range core {
				if !slices.Contains(assumptions, l) || !possible(slices.Delete(slices.Clone(core), i, i+1)) {
					t.Fatalf("seed %d: assuming %v: core %v does not need %v", seed, assumptions, core, l)
				}
			}
		}
	}
}
