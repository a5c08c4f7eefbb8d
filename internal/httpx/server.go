package httpx

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"rcache/internal/parallel"
)

const (
	maxRetries = 5
	firstPause = 80 * time.Millisecond
	// Tries that fail slowly, as to a host that drops packets, stop sooner.
	retryWindow = 15 * time.Second

	// A failure that came faster than this is as cheap to meet again as to remember.
	quickFailure = time.Second
	probeTries   = 3
	probeTimeout = 5 * time.Second // for all tries
	// A server rests several times as long as it took to fail, so that waiting
	// for a dead one takes only a small share of a long job.
	restFactor  = 5
	longestRest = 2 * time.Minute
)

// ProbeName names no object or file. How a server answers for it tells an outage from one bad object.
const ProbeName = "rcache-probe"

// A Server is something that requests go to. What is learnt of its health holds
// for the whole process, under its Host and Root.
//
// A server is given up on when an operation has failed for good, no other
// operation got an answer meanwhile, and a probe gets none either. So neither a
// flaky server nor one bad object is taken for an outage. The server then rests:
// operations fail at once with [ErrUnreachable], and after the rest they are tried as before.
type Server struct {
	// Host is the name and port that URLs have. It rests if it does not answer at all.
	Host string
	// Root names the part of the host that is used. It rests alone if the host
	// answers with errors, since a proxy may have working servers behind it too.
	Root string
	// Probe asks, in one try, for [ProbeName]. Any result
	// but ErrUnreachable shows that the server works.
	Probe func(ctx context.Context) error
}

// Retry calls try until it ends with a result that is not [Curable], for a few
// seconds at most. Its error is never curable, so nested retries do not multiply.
func (s Server) Retry(ctx context.Context, try func() error) error {
	return s.RetrySteps(ctx, func(func()) error { return try() })
}

// RetrySteps is Retry for work that goes on from where it broke. Its tries are
// counted anew whenever it reports progress.
func (s Server) RetrySteps(ctx context.Context, try func(progress func()) error) error {
	pace := backoff{began: time.Now()}
	progress := func() { pace = backoff{began: time.Now()} }
	for {
		if err := s.Resting(); err != nil {
			return err
		}
		err := try(progress)
		if ctx.Err() == nil && !errors.Is(err, ErrUnreachable) {
			healthOf(s.Root).noteAnswer()
		}
		if Curable(err) && pace.wait(ctx) {
			continue
		}
		if errors.Is(err, ErrUnreachable) {
			s.considerGivingUp(ctx, pace.began, err)
		}
		if Curable(err) {
			return Final(err)
		}
		return err
	}
}

// backoff paces the tries of one operation.
type backoff struct {
	began        time.Time
	firstFailure time.Time
	retries      int
}

// wait pauses before another try, and reports whether there is to be one.
func (b *backoff) wait(ctx context.Context) bool {
	if b.retries == 0 {
		b.firstFailure = time.Now()
	}
	if b.retries == maxRetries || time.Since(b.firstFailure) > retryWindow {
		return false
	}
	pause := firstPause << b.retries
	b.retries++
	return parallel.Sleep(ctx, pause/2+rand.N(pause)) == nil
}

// Resting returns an [ErrUnreachable] while the server is given up on, and otherwise nil.
func (s Server) Resting() error {
	if err := HostResting(s.Host); err != nil {
		return err
	}
	return healthOf(s.Root).resting()
}

// HostResting is like [Server.Resting] for a host as a whole.
func HostResting(host string) error { return healthOf(host).resting() }

// considerGivingUp judges the server after an operation has failed for good.
func (s Server) considerGivingUp(ctx context.Context, began time.Time, failure error) {
	root := healthOf(s.Root)
	wasted := time.Since(began)
	if wasted < quickFailure || s.Resting() != nil || root.answeredSince(began) {
		return
	}
	verdict := s.probe(ctx)
	if verdict == nil {
		root.noteAnswer()
	}
	if ctx.Err() != nil || root.answeredSince(began) {
		return
	}
	culprit := root
	if silent, ok := errors.AsType[silentHostError](verdict); ok && silent.host == s.Host {
		culprit = healthOf(s.Host)
	}
	culprit.rest(min(restFactor*wasted, longestRest), failure)
}

// probe returns nil if the server works.
func (s Server) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var err error
	for range probeTries {
		err = s.Probe(ctx)
		if err != nil && ctx.Err() != nil {
			return silentHostError{err, s.Host}
		}
		if !errors.Is(err, ErrUnreachable) {
			return nil
		}
	}
	return err
}

// health is what the process knows of a host or a root.
type health struct {
	mu         sync.Mutex
	lastAnswer time.Time
	restsUntil time.Time
	failure    error
}

// healths holds a *health for each host and root.
var healths sync.Map

func healthOf(name string) *health {
	known, ok := healths.Load(name)
	if !ok {
		known, _ = healths.LoadOrStore(name, new(health))
	}
	return known.(*health)
}

func (h *health) noteAnswer() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lastAnswer = time.Now()
}

func (h *health) answeredSince(moment time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.lastAnswer.After(moment)
}

func (h *health) rest(length time.Duration, failure error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.restsUntil = time.Now().Add(length)
	// The failure is only quoted, since its kind and location belong to another operation.
	h.failure = Final(Passing(fmt.Errorf("not asked again so soon after this: %s", failure.Error())))
}

func (h *health) resting() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Now().Before(h.restsUntil) {
		return h.failure
	}
	return nil
}
