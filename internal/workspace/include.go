package workspace

import (
	"context"
	"os"
	"path/filepath"

	"rcache/fetch"
)

// fetchInclude returns the file, or the folder of the checkout, that a remote include names.
// No configuration has been read yet, so only the mirrors of the command line serve.
func (w *Workspace) fetchInclude(ctx context.Context, src fetch.Source) (string, error) {
	fetcher, err := fetch.New(w.baseFetchOptions())
	if err == nil && src.Kind == fetch.Git {
		src.Commit, err = fetcher.Pin(ctx, src)
	}
	if err != nil {
		return "", err
	}
	file, err := fetcher.Get(ctx, src)
	if err != nil || src.Kind == fetch.Download {
		return file, err
	}
	return w.checkOut(ctx, src, file)
}

// checkOut unpacks the archive of a pinned checkout, unless that was done before, and returns its folder.
func (w *Workspace) checkOut(ctx context.Context, src fetch.Source, file string) (string, error) {
	checkouts := filepath.Join(w.Home.Index, "includes")
	checkout := filepath.Join(checkouts, src.Commit)
	if _, err := os.Stat(checkout); err == nil {
		return checkout, nil
	}
	if err := os.MkdirAll(checkouts, 0o777); err != nil {
		return "", err
	}
	scratch, err := os.MkdirTemp(checkouts, ".partial-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	unpacked := filepath.Join(scratch, "unpacked")
	if _, err := src.Expand(ctx, file, unpacked); err != nil {
		return "", err
	}
	if err := os.Rename(unpacked, checkout); err != nil && !os.IsExist(err) { // of two at once, either wins
		return "", err
	}
	return checkout, nil
}
