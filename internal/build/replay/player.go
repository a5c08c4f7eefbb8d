package replay

import (
	"fmt"
	"slices"

	"rcache/internal/python/world"
)

// A Divergence is the first point at which a replay cannot follow a record.
type Divergence struct {
	Reason string `json:"reason"`
	// WantsDependencies says that the replay may go further once the dependencies are installed.
	WantsDependencies bool `json:"wants_dependencies,omitempty"`
}

func (d *Divergence) Error() string { return d.Reason }

// A Player is the journal of a replay. It performs no change.
type Player struct {
	// HasDependencies says that the dependencies are installed, so that it can look at them.
	HasDependencies bool
	// Stop is called at the divergence. The recipe may catch the error that it gets, but no later call succeeds.
	Stop func()

	masks      *masks
	trace      Trace
	done       int // how many of the trace's changes the recipe has made
	divergence *Divergence
}

// NewPlayer returns the journal for a replay of a trace.
func NewPlayer(scene Scene, trace Trace) *Player {
	return &Player{masks: newMasks(scene), trace: trace, Stop: func() {}}
}

func (p *Player) diverge(format string, args ...any) *Divergence {
	if p.divergence == nil {
		p.divergence = &Divergence{Reason: fmt.Sprintf(format, args...)}
		p.Stop()
	}
	return p.divergence
}

// Doubt implements world.Journal.
func (p *Player) Doubt(what string) error { return p.diverge("%s", what) }

// Answer implements world.Journal.
func (p *Player) Answer(call world.Call, perform func() ([]string, error)) ([]string, error) {
	if p.divergence != nil {
		return nil, p.divergence
	}
	masked := p.masks.maskCall(call)
	if call.Changes {
		return p.change(masked)
	}
	z := p.masks.zoneOf(call.Paths)
	key := masked.key(z, p.done)
	if z == outside {
		return p.askAgain(masked, key, perform)
	}
	if z == dependency && p.HasDependencies {
		return perform()
	}
	answer, isKnown := p.trace.Answers[key]
	if !isKnown || answer.Withheld {
		const format = "its recipe now looks at %s, and the record does not tell what it finds"
		divergence := p.diverge(format, readable(masked.parts[0].value))
		divergence.WantsDependencies = z == dependency
		return nil, divergence
	}
	return p.masks.outcomeOf(answer)
}

func (p *Player) change(masked maskedCall) ([]string, error) {
	rest := p.trace.Changes[p.done:]
	digest := masked.digest()
	position := slices.IndexFunc(rest, func(c Change) bool { return c.Digest == digest })
	switch {
	case len(rest) == 0:
		return nil, p.diverge("its recipe now has the step %q", masked.what)
	case position > 0:
		return nil, p.diverge("its recipe no longer has the step %q", rest[0].What)
	case position < 0:
		return nil, p.diverge("%s", masked.differenceFrom(rest[0]))
	case rest[0].Answer.Withheld:
		return nil, p.diverge("the earlier build's record has no answer to the step %q", masked.what)
	}
	p.done++
	return p.masks.outcomeOf(rest[0].Answer)
}

// askAgain gives today's answer. If that is new, programs may see the difference too.
func (p *Player) askAgain(masked maskedCall, key string, perform func() ([]string, error)) ([]string, error) {
	texts, err := perform()
	if earlier, isKnown := p.trace.Outside[key]; isKnown && earlier != p.masks.answerOf(texts, err).digest() {
		return nil, p.diverge("%s has changed", readable(masked.parts[0].value))
	}
	return texts, err
}

// Finish returns nil if the recipe has made the record's changes, and no others. failure is how the recipe ended.
func (p *Player) Finish(failure error) *Divergence {
	if failure != nil {
		return p.diverge("its recipe fails in a replay: %v", failure)
	}
	if p.done < len(p.trace.Changes) {
		return p.diverge("its recipe no longer has the step %q", p.trace.Changes[p.done].What)
	}
	return p.divergence
}
