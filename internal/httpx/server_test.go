package httpx

import (
	"context"
	"errors"
	"net/url"
	"testing"
	"testing/synctest"
	"time"
)

var errServerFault = Passing(errors.New("HTTP 500"))

// A fakeServer answers every operation and probe with its current error.
type fakeServer struct {
	Server
	answer error
	tries  int
}

func newFakeServer(t *testing.T, root string, answer error) *fakeServer {
	t.Cleanup(healths.Clear) // Each test has a clock of its own.
	s := &fakeServer{answer: answer}
	s.Server = Server{Host: "host", Root: root, Probe: func(context.Context) error { return s.answer }}
	return s
}

func (s *fakeServer) ask(ctx context.Context) error {
	return s.Retry(ctx, func() error {
		s.tries++
		return s.answer
	})
}

func TestDeadServerRestsAndIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFakeServer(t, "root", errServerFault)
		for range 10 {
			if err := s.ask(t.Context()); !errors.Is(err, ErrUnreachable) || Curable(err) {
				t.Fatalf("got %v", err)
			}
		}
		if s.tries != 1+maxRetries {
			t.Errorf("ten operations made %d tries", s.tries)
		}
		time.Sleep(longestRest)
		s.answer = nil
		if err := s.ask(t.Context()); err != nil {
			t.Errorf("after the rest: %v", err)
		}
	})
}

func TestOnlyASilentHostRestsAsAWhole(t *testing.T) {
	refused := func(address string) error {
		return NoAnswer(&url.Error{URL: address, Err: errors.New("connection refused")})
	}
	for name, c := range map[string]struct {
		failure   error
		wholeHost bool
	}{
		"errors":                 {errServerFault, false},
		"no answer":              {refused("https://host/a"), true},
		"no answer from another": {refused("https://tokens/a"), false},
	} {
		synctest.Test(t, func(t *testing.T) {
			dead := newFakeServer(t, "a", c.failure)
			_ = dead.ask(t.Context())
			err := newFakeServer(t, "b", nil).ask(t.Context())
			if dead.Resting() == nil || (err != nil) != c.wholeHost {
				t.Errorf("%s: the root gives %v, and its neighbour %v", name, dead.Resting(), err)
			}
		})
	}
}

func TestBadObjectsDoNotCondemnTheServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFakeServer(t, "root", ErrNotFound)
		for range 5 {
			_ = s.Retry(t.Context(), func() error { return errServerFault })
		}
		if err := s.Resting(); err != nil {
			t.Error(err)
		}
	})
}

func TestServerThatAnswersOthersIsNotGivenUpOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFakeServer(t, "root", errServerFault)
		go func() {
			time.Sleep(firstPause)
			_ = s.Retry(t.Context(), func() error { return nil })
		}()
		_ = s.ask(t.Context())
		if err := s.Resting(); err != nil {
			t.Error(err)
		}
	})
}

func TestInterruptCondemnsNoServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFakeServer(t, "root", errServerFault)
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		_ = s.Retry(ctx, func() error {
			<-ctx.Done()
			return errServerFault
		})
		if err := s.Resting(); err != nil {
			t.Error(err)
		}
	})
}

func TestNestedRetriesDoNotMultiply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFakeServer(t, "root", Stale(ErrDenied))
		err := s.Retry(t.Context(), func() error { return s.ask(t.Context()) })
		if !errors.Is(err, ErrDenied) || s.tries != 1+maxRetries {
			t.Errorf("%d tries gave %v", s.tries, err)
		}
	})
}
