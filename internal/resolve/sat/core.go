package sat

import (
	"context"
	"slices"
)

// MinimalCore takes assumptions that cannot hold together, and returns some of
// them that cannot either, but could if any one were dropped. It favours the
// earlier ones. After mostSearches it settles for a core that is not minimal.
func (s *Solver) MinimalCore(ctx context.Context, assumptions []Lit, mostSearches int) ([]Lit, error) {
	// The core is open followed by needed. A run at the end of open is dropped
	// if it can be; if not, the run is halved.
	open, needed := slices.Clone(assumptions), []Lit(nil)
	for run, searches := 0, 0; len(open) > 0 && searches < mostSearches; searches++ {
		kept := len(open) - run
		found, err := s.Solve(ctx, slices.Concat(needed, open[:kept])...)
		switch {
		case err != nil:
			return nil, err
		case !found:
			inCore := map[Lit]bool{}
			for _, l := range s.core {
				inCore[l] = true
			}
			open = slices.DeleteFunc(open[:kept], func(l Lit) bool { return !inCore[l] })
			run = (len(open) + 1) / 2
		case run > 1:
			run /= 2
		default:
			open, needed, run = open[:len(open)-1], append(needed, open[len(open)-1]), 1
		}
	}
	slices.Reverse(needed)
	return append(open, needed...), nil
}
