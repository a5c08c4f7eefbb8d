package archive

import (
	"context"
	"fmt"
	"slices"
)

const (
	frameSize = 4 << 20

	// longFrameSize bounds the content of a frame that is made of several, because they repeat each other.
	// Twice as much would save 1% more of ROCm's libraries, and every reader would need the memory.
	longFrameSize = 32 << 20

	// mostJoinedPieces keeps frames of small files apart. They gain little, and are slow to sample.
	mostJoinedPieces = 32
)

// A cutting is the pieces of one frame.
type cutting []piece

func (c cutting) contentSize() (total int64) {
	for _, piece := range c {
		_, size := piece.extent()
		total += size
	}
	return total
}

// isLong reports whether a frame has more content than one that was not joined can have.
func isLong(contentSize int64) bool { return contentSize > frameSize+pieceSize }

// A cutter shares the members of a tree among frames.
type cutter struct {
	emit func(pieces cutting, isLast bool) error
	dir  string
	top  descriptor

	filling  cutting
	filled   int64
	held     []cutting // full frames, which may yet be joined
	sampling *sampling // nil until it is needed
}

// cut walks the tree in dir, and returns its members. The cuts depend on the tree alone.
func cut(ctx context.Context, dir string, top descriptor, emit func(cutting, bool) error) ([]*Member, error) {
	c := &cutter{emit: emit, dir: dir, top: top}
	var members []*Member
	err := walk(ctx, dir, func(src *source) error {
		members = append(members, src.Member)
		return c.add(src)
	})
	if err == nil {
		err = c.hold()
	}
	if err == nil {
		err = c.release(true)
	}
	return members, err
}

func (c *cutter) add(src *source) error {
	for index := range src.split() {
		if c.filled >= frameSize {
			if err := c.endFrame(); err != nil {
				return err
			}
		}
		next := piece{src, index}
		_, size := next.extent()
		c.filling = append(c.filling, next)
		c.filled += size
		if index == 0 {
			c.filled += tarBlock + int64(len(src.path))
		}
	}
	return nil
}

// endFrame ends a frame that is not the last.
func (c *cutter) endFrame() error {
	hasSmallFiles := len(c.filling) > mostJoinedPieces
	if err := c.hold(); err != nil || !hasSmallFiles {
		return err
	}
	return c.release(false)
}

// hold adds the frame that was being filled to the held ones, and first releases them if it cannot join them.
func (c *cutter) hold() error {
	frame := c.filling
	c.filling = nil
	c.filled = 0
	total := frame.contentSize() + slices.Concat(c.held...).contentSize()
	if total > longFrameSize || len(frame) > mostJoinedPieces {
		if err := c.release(false); err != nil {
			return err
		}
	}
	c.held = append(c.held, frame)
	return nil
}

// release emits the held frames, as one if they repeat each other.
func (c *cutter) release(endsArchive bool) error {
	frames := c.held
	c.held = nil
	if len(frames) > 1 {
		if c.sampling == nil {
			c.sampling = newSampling()
		}
		join, err := c.sampling.repeatEachOther(c.top, frames)
		if err != nil {
			return fmt.Errorf("%s/%w", c.dir, err)
		}
		if join {
			frames = []cutting{slices.Concat(frames...)}
		}
	}
	for i, frame := range frames {
		if err := c.emit(frame, endsArchive && i == len(frames)-1); err != nil {
			return err
		}
	}
	return nil
}
