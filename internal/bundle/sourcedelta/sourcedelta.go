// Package sourcedelta describes a source file by its differences from an earlier one.
//
// A small change to a tarball changes all of its compressed bytes, so the differences are those of the
// tar streams. A recipe's checksum covers the compressed bytes, so the receiver compresses the result again,
// in a way that was seen to give them.
package sourcedelta

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"rcache/buildcache/delta"
	"rcache/internal/disk"
)

// A Packing says how to get a file from the result of its differences. The zero value stands for no compression.
type Packing struct {
	Compressor string `json:"compressor,omitempty"`
	// Header takes the place of the gzip header that the compressor writes.
	Header    []byte `json:"header,omitempty"`
	PlainSize int64  `json:"plain_size,omitempty"`
}

// Make writes the differences of target from base, or fails with [delta.ErrNoGain].
func Make(ctx context.Context, w io.Writer, base, target *io.SectionReader) (Packing, error) {
	limit := target.Size() / 3 * 2
	format := formatOf(target)
	if format == nil {
		return Packing{}, delta.MakeFile(ctx, w, base, target, limit)
	}
	plainBase, _, err := format.expand(base)
	if err != nil {
		return Packing{}, err
	}
	defer plainBase.Close()
	plain, header, err := format.expand(target)
	if err != nil {
		return Packing{}, err
	}
	defer plain.Close()
	if err := delta.MakeFile(ctx, w, plainBase.SectionReader, plain.SectionReader, limit); err != nil {
		return Packing{}, err
	}
	for _, c := range format.compressors {
		packing := Packing{Compressor: c.name, Header: header, PlainSize: plain.Size()}
		same := &comparer{with: io.NewSectionReader(target, 0, target.Size())}
		if format.compress(ctx, same, c, packing, plain) == nil && same.size == target.Size() {
			return packing, nil
		}
	}
	return Packing{}, errors.Join(delta.ErrNoGain, ctx.Err())
}

// Apply writes the file of a size that [Make] described. The caller must check its digest.
func Apply(
	ctx context.Context, w io.Writer, base *io.SectionReader, differences io.Reader, p Packing, size int64,
) error {
	if p.Compressor == "" {
		return delta.ApplyFile(ctx, w, base, differences, size)
	}
	format, c, isKnown := compressorNamed(p.Compressor)
	if !isKnown {
		return fmt.Errorf("it must be compressed with %q, which this rcache does not know", p.Compressor)
	}
	plainBase, _, err := format.expand(base)
	if err != nil {
		return err
	}
	defer plainBase.Close()
	plain, err := Spool(func(w io.Writer) error {
		return delta.ApplyFile(ctx, w, plainBase.SectionReader, differences, p.PlainSize)
	})
	if err != nil {
		return err
	}
	defer plain.Close()
	if err := format.compress(ctx, w, c, p, plain); err != nil {
		return fmt.Errorf("compress it with %s: %w", c.name, err)
	}
	return nil
}

// A Spooled is content in a temporary file.
type Spooled struct {
	*io.SectionReader
	file *os.File
}

// Close removes the file.
func (s *Spooled) Close() error { return s.file.Close() }

// Spool keeps what write gives.
func Spool(write func(io.Writer) error) (*Spooled, error) {
	file, err := disk.Scratch()
	if err != nil {
		return nil, err
	}
	if err := write(file); err != nil {
		file.Close()
		return nil, err
	}
	size, err := file.Seek(0, io.SeekCurrent)
	return &Spooled{io.NewSectionReader(file, 0, size), file}, err
}
