package archive

import (
	"context"
	"slices"
	"sync"

	"rcache/internal/host/limits"
)

const mostLongFrames = 8

// longFramesAtOnce is how many of them each kind of work may have in memory.
var longFramesAtOnce = sync.OnceValue(func() int {
	const heapForEach = 192 << 20 // for all kinds together, with what surrounds them
	fitting := max(limits.OfProcess().Heap()/heapForEach, 1)
	return int(min(fitting, int64(workerCount(0)), mostLongFrames))
})

// A scarce lends out a few large things, which all archives of the process
// share. A sync.Pool would make as many as are asked for, and make them again.
type scarce[T any] struct {
	create func() T
	turns  func() chan struct{}
	idle   chan T
}

func newScarce[T any](create func() T) *scarce[T] {
	turns := sync.OnceValue(func() chan struct{} { return make(chan struct{}, longFramesAtOnce()) })
	return &scarce[T]{create: create, turns: turns, idle: make(chan T, mostLongFrames)}
}

// borrow waits until one is free.
func (s *scarce[T]) borrow(ctx context.Context) (thing T, giveBack func(), err error) {
	select {
	case s.turns() <- struct{}{}:
	case <-ctx.Done():
		return thing, nil, ctx.Err()
	}
	select {
	case thing = <-s.idle:
	default:
		thing = s.create()
	}
	return thing, func() {
		s.idle <- thing
		<-s.turns()
	}, nil
}

// forget leaves those that are not lent to the collector.
func (s *scarce[T]) forget() {
	for {
		select {
		case <-s.idle:
		default:
			return
		}
	}
}

func (t *Table) needsMuchMemory() bool { return slices.ContainsFunc(t.Frames, Frame.needsMuchMemory) }

// workerCount returns how many frames of the archive may be decoded at once.
func (t *Table) workerCount(jobs int) int {
	if t.needsMuchMemory() {
		return min(workerCount(jobs), longFramesAtOnce())
	}
	return workerCount(jobs)
}

// forgetLongFrames frees the memory of all work on long frames, after an archive that had some.
func (t *Table) forgetLongFrames() {
	if t.needsMuchMemory() {
		longEncoders.forget()
		forDecoding.forget()
		forFilling.forget()
	}
}
