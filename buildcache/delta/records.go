package delta

import (
	"context"
	"io"
	"runtime"

	"golang.org/x/sync/errgroup"

	"rcache/internal/host/limits"
)

// mostMakers bounds the memory, as each has an encoder and a frame.
const mostMakers = 4

// heapPerMaker includes a share of the index and of the frames that are kept decoded.
const heapPerMaker = 160 << 20

func makerCount(jobs int) int {
	if jobs <= 0 {
		jobs = mostMakers
	}
	fitting := min(max(limits.OfProcess().Heap()/heapPerMaker, 1), mostMakers)
	return min(jobs, int(fitting), runtime.GOMAXPROCS(0))
}

// A maker is what one goroutine needs to make records.
type maker struct {
	*segmentWriter
	content []byte
}

// An output counts what is written, and gives up at a limit.
type output struct {
	to          io.Writer
	size, limit int64
}

func (o *output) write(data []byte) error {
	o.size += int64(len(data))
	if o.size > o.limit {
		return ErrNoGain
	}
	_, err := o.to.Write(data)
	return err
}

// writeRecords indexes the reference, makes count records side by side, and writes them in order.
func writeRecords(
	ctx context.Context, out *output, of *reference, count, jobs int,
	makeRecord func(ctx context.Context, m *maker, number int) ([]byte, error),
) error {
	workers := makerCount(jobs)
	x, err := newIndex(ctx, of, workers)
	if err != nil {
		return err
	}
	idle := make(chan *maker, workers)
	for range workers {
		idle <- &maker{segmentWriter: newSegmentWriter(of, x)}
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(workers + 1)
	previous := make(chan struct{})
	close(previous)
	for number := 0; number < count && groupCtx.Err() == nil; number++ {
		turn := previous
		written := make(chan struct{})
		previous = written
		m := <-idle
		group.Go(func() error {
			record, err := makeRecord(groupCtx, m, number)
			idle <- m
			if err != nil {
				return err
			}
			select {
			case <-turn:
			case <-groupCtx.Done():
				return groupCtx.Err()
			}
			if err := out.write(record); err != nil {
				return err
			}
			close(written)
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// stretchAt returns size bytes from an offset of a new file, which is expected to lie in like in proportion.
func stretchAt(offset, size, fileSize int64, like extent) stretch {
	scale := float64(like.size) / float64(max(fileSize, 1))
	return stretch{size: size, like: like, expected: like.start + int64(float64(offset)*scale)}
}
