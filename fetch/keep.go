package fetch

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"rcache/cache"
	"rcache/verify"
)

// This file is for downloads that no recipe describes.

// Client returns one with the fetcher's proxy, certificates and timeouts. It adds no login.
func (f *Fetcher) Client() *http.Client { return f.network.Client() }

// Keep adds content to the download cache, as a download with that extension, and returns its digest and path.
func (f *Fetcher) Keep(
	ctx context.Context, content io.Reader, extension string, readers cache.Readers,
) (_ verify.Digest, path string, err error) {
	part, err := f.openPartial("without a name", verify.Digest{}, readers)
	if err != nil {
		return verify.Digest{}, "", err
	}
	part.leftovers = nil // they are other files of this kind, on their way
	if _, err := io.Copy(part, content); err != nil {
		part.abandon()
		return verify.Digest{}, "", err
	}
	digest := part.hasher.Digest()
	paths, _ := Source{Kind: Download, Digest: digest.Hex(), Extension: extension, NoExpand: true}.Paths()
	path = f.downloads.Location(paths.Object)
	if err := part.finish(path); err != nil {
		part.abandon()
		return verify.Digest{}, "", err
	}
	return digest, path, ctx.Err()
}

// Read returns a small file from upstream that has no digest, such as a registry's settings.
func (f *Fetcher) Read(ctx context.Context, url, authorization string) (content []byte, err error) {
	at, err := f.locate(url, credentials{authorization: authorization})
	if err != nil {
		return nil, err
	}
	err = f.retry(ctx, at, func(func()) error {
		body, err := at.open(ctx, 0)
		if err != nil {
			return err
		}
		defer body.Close()
		const largest = 1 << 20
		content, err = io.ReadAll(io.LimitReader(body, largest))
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", at.name, err)
	}
	return content, nil
}

// Note returns the short text at a key of the first mirror that has it, or else of the download cache.
// place is "" if there is none.
func (f *Fetcher) Note(ctx context.Context, key string) (text []byte, place string) {
	var places []location
	for _, m := range f.mirrors {
		places = append(places, m.locate(key))
	}
	for _, at := range append(places, inStore(f.downloads, key)) {
		f.glance(ctx, at, func(body io.Reader) {
			const longest = 256
			text, _ = io.ReadAll(io.LimitReader(body, longest)) // a part of it is refused as damaged
			place = at.name
		})
		if place != "" {
			break
		}
	}
	return text, place
}
