package buildcache

import (
	"context"
	"maps"
	"strings"
)

// BlobSizes has the sizes of blobs that a cache has listed, by key. It need not be complete.
type BlobSizes map[string]int64

// ListBlobs lists the cache's blobs if that is quicker than asking for those of so many entries one by one.
func (c *Cache) ListBlobs(ctx context.Context, entries int) BlobSizes {
	// S3 lists about this many blobs at the cost of asking for those of one entry. A folder or a registry gains nothing.
	const fewestEntries, blobsPerEntry, digits = 64, 16, "0123456789abcdef"
	if entries < fewestEntries || !strings.HasPrefix(c.String(), "s3://") {
		return nil
	}
	list := func(digit rune, most int) (sizes BlobSizes, whole bool) {
		sizes = BlobSizes{}
		for info, err := range c.Store.List(ctx, topFolder+"blobs/sha256/"+string(digit)) {
			if err != nil || len(sizes) == most {
				return sizes, false
			}
			sizes[info.Key] = info.Size
		}
		return sizes, true
	}
	// Digests spread evenly, so those of one digit tell how large the cache is.
	share := entries * blobsPerEntry / len(digits)
	all, small := list(rune(digits[0]), share)
	if small {
		parts, _ := each([]rune(digits[1:]), func(digit rune) (BlobSizes, error) {
			sizes, _ := list(digit, 2*share)
			return sizes, nil
		})
		for _, part := range parts {
			maps.Copy(all, part)
		}
	}
	return all
}

// CheckPresent is [Entry.CheckPresent], without a request if the entry's cache has listed all its blobs.
func (sizes BlobSizes) CheckPresent(ctx context.Context, e *Entry) error {
	listed := e.Foreign == nil
	for _, blob := range e.Blobs {
		listed = listed && (blob.Data != nil || blob.Size > 0 && sizes[blobKey(blob.Digest)] == blob.Size)
	}
	if listed {
		return nil
	}
	return e.CheckPresent(ctx)
}
