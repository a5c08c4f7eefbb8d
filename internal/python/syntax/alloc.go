package syntax

// slab hands out nodes of one type from shared arrays. Most of a recipe is
// calls, names and strings, and one allocation for each would cost more than
// the parsing.
type slab[T any] struct {
	free []T
	used int
}

const (
	minChunk = 8
	maxChunk = 256
)

// take returns n zeroed elements. Chunks grow with use, so a small file wastes little.
func (s *slab[T]) take(n int) []T {
	if n > len(s.free) {
		s.free = make([]T, max(n, min(minChunk+s.used/2, maxChunk)))
	}
	taken := s.free[:n:n]
	s.free = s.free[n:]
	s.used += n
	return taken
}

func (s *slab[T]) new() *T { return &s.take(1)[0] }

// lists collects lists whose length is not known in advance. They nest: each
// notes mark(), pushes its elements and ends with finish.
type lists[T any] struct {
	stack []T
	slab  slab[T]
}

func (l *lists[T]) mark() int { return len(l.stack) }

func (l *lists[T]) push(v T) { l.stack = append(l.stack, v) }

func (l *lists[T]) finish(mark int) []T {
	if len(l.stack) == mark {
		return nil
	}
	list := l.slab.take(len(l.stack) - mark)
	copy(list, l.stack[mark:])
	l.stack = l.stack[:mark]
	return list
}
