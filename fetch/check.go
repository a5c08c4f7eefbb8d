package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"rcache/verify"
)

// Check tests a file, such as one that a mirror holds, as a fetch would. The error
// wraps ErrWrongContent if the file is bad, and ErrNoDigest if nothing can tell.
func (f *Fetcher) Check(ctx context.Context, src Source, content io.Reader) error {
	if src.Kind != Download || src.ModuleSum != "" {
		file, err := os.CreateTemp("", "rcache-check-")
		if err != nil {
			return err
		}
		defer os.Remove(file.Name())
		defer file.Close()
		size, err := io.Copy(file, content)
		if err != nil {
			return err
		}
		if src.ModuleSum != "" {
			return src.checkStoredModule(file, size)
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

// Digest returns the SHA-256 of a download as upstream serves it, and where that was. It keeps nothing.
// If the source has a digest, of whatever kind, the file must match that.
func (f *Fetcher) Digest(ctx context.Context, src Source) (_ verify.Digest, origin string, err error) {
	var want verify.Digest
	if src.Digest != "" {
		if want, err = verify.ParseChecksum(src.Digest); err != nil {
			return verify.Digest{}, "", err
		}
	}
	part, err := f.openPartial("audit "+src.Digest+src.URL(), want, src.Readers)
	if err != nil {
		return verify.Digest{}, "", err
	}
	defer part.abandon()
	defer part.reset()
	if origin, err = f.fill(ctx, part, src, f.fromUpstream); err != nil {
		return verify.Digest{}, "", err
	}
	// Servers answer for a missing file, or one behind a login, with a page.
	head := make([]byte, 512)
	size, _ := part.file.ReadAt(head, 0) // a shorter file is read whole
	if src.Expands() && strings.HasPrefix(http.DetectContentType(head[:size]), "text/html") {
		return verify.Digest{}, "", fmt.Errorf("%s is a web page, and no archive", origin)
	}
	hasher := verify.NewHasher()
	_, err = io.Copy(hasher, io.NewSectionReader(part.file, 0, part.size()))
	return hasher.Digest(), origin, err
}
