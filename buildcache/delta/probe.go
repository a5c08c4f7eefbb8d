package delta

import (
	"context"
	"errors"

	"rcache/buildcache/internal/chunks"
	"rcache/internal/parallel"
)

// sampleSize is about how much new content one sample takes.
const sampleSize = 256 << 10

// A sampler returns some new content, which is its stretches end to end. A place is from 0, the start, to 1, the end.
type sampler func(place float64) (content []byte, stretches []stretch, err error)

// probe returns [ErrNoGain] unless one of a few samples has chunks in common with the place
// where it is expected in the reference. It spares unrelated content the cost of an index.
func probe(ctx context.Context, of *reference, size int64, sampleAt sampler) error {
	const fewestSamples, mostSamples, bytesPerSample = 2, 16, 256 << 20
	places := make([]float64, min(fewestSamples+size/bytesPerSample, mostSamples))
	for i := range places {
		places[i] = float64(i) / float64(len(places)-1)
	}
	errAlike := errors.New("one sample is enough")
	err := parallel.ForEach(ctx, makerCount(0), places, func(_ context.Context, place float64) error {
		content, stretches, err := sampleAt(place)
		if err != nil {
			return err
		}
		isAlike, err := resembles(of, content, stretches)
		if isAlike {
			return errAlike
		}
		return err
	})
	switch {
	case errors.Is(err, errAlike):
		return nil
	case err != nil:
		return err
	}
	return ErrNoGain
}

func resembles(of *reference, content []byte, stretches []stretch) (bool, error) {
	// Each chunk counts once, as any two files may have runs of zeros.
	unseen := map[uint64]bool{}
	for _, hash := range chunks.Hashes(content) {
		unseen[hash] = true
	}
	const leastShare = 64
	enough := len(unseen) - len(unseen)/leastShare
	var old []byte
	for _, part := range stretches {
		from := max(part.expected-2*sampleSize, part.like.start)
		to := min(part.expected+part.size+2*sampleSize, part.like.end())
		old = resize(old, max(to-from, 0))
		if err := of.read(old, min(from, of.size)); err != nil {
			return false, err
		}
		for _, hash := range chunks.Hashes(old) {
			delete(unseen, hash)
		}
		if len(unseen) < enough {
			return true, nil
		}
	}
	return false, nil
}
