package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"rcache/verify"
)

// Check tests a file, such as one that a mirror holds, as a fetch would. The error
// wraps ErrWrongContent if the file is bad, and ErrNoDigest if nothing can tell.
func (f *Fetcher) Check(ctx context.Context, src Source, content io.Reader) error {
	if src.Kind != Download {
		file, err := os.CreateTemp("", "rcache-check-")
		if err != nil {
			return err
		}
		defer os.Remove(file.Name())
		defer file.Close()
		if _, err := io.Copy(file, content); err != nil {
			return err
		}
		return f.checkCheckout(ctx, file, src, false)
	}
	if src.Digest == "" {
		return fmt.Errorf("it has %w", ErrNoDigest)
	}
	want, err := verify.ParseChecksum(src.Digest)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, verify.NewReader(content, want, verify.AnySize))
	if mismatch, ok := errors.AsType[*verify.MismatchError](err); ok {
		return wrongDigest(mismatch)
	}
	return err
}

// Audit checks that upstream still serves a download as its digest describes
// it, whatever the mirrors and the download cache hold. It keeps nothing. If
// upstream serves something else, the error wraps ErrWrongContent.
func (f *Fetcher) Audit(ctx context.Context, src Source) error {
	want, err := verify.ParseChecksum(src.Digest)
	if err != nil {
		return err
	}
	part, err := f.openPartial("audit "+src.Digest, want, src.Readers)
	if err != nil {
		return err
	}
	defer part.abandon()
	defer part.reset()
	_, err = f.fill(ctx, part, src, f.fromUpstream)
	return err
}
