package archive

import (
	"slices"
	"sync"
)

// mostLongFrames bounds how many long frames each kind of work has in memory, whatever the number of cores.
const mostLongFrames = 8

// A scarce lends out a few large things, which all archives of the process
// share. A sync.Pool would make as many as are asked for, and make them again.
type scarce[T any] struct {
	create func() T
	turns  func() chan struct{}
	idle   chan T
}

func newScarce[T any](create func() T) *scarce[T] {
	turns := sync.OnceValue(func() chan struct{} { return make(chan struct{}, min(workerCount(0), mostLongFrames)) })
	return &scarce[T]{create: create, turns: turns, idle: make(chan T, mostLongFrames)}
}

// borrow waits until one is free.
func (s *scarce[T]) borrow() (thing T, giveBack func()) {
	s.turns() <- struct{}{}
	select {
	case thing = <-s.idle:
	default:
		thing = s.create()
	}
	return thing, func() {
		s.idle <- thing
		<-s.turns()
	}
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

// forgetLongFrames frees the memory of all work on long frames, after an archive that had some.
func (t *Table) forgetLongFrames() {
	if slices.ContainsFunc(t.Frames, func(f Frame) bool { return isLong(f.Size) }) {
		longEncoders.forget()
		forDecoding.forget()
		forFilling.forget()
	}
}
