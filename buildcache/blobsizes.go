package buildcache

import (
	"context"
	"maps"
	"strings"

	"rcache/buildcache/internal/layout"
)

// blobSizes has the sizes of blobs that a cache has listed, by key. It need not be complete.
type blobSizes map[string]int64

// listBlobs lists the cache's blobs if that is quicker than asking for those of so many entries one by one.
func (c *Cache) listBlobs(ctx context.Context, entries int) blobSizes {
	const (
		fewestEntries = 64
		blobsPerEntry = 16 // S3 lists about this many at the cost of asking for those of one entry
		digits        = "0123456789abcdef"
	)
	// A folder or a registry gains nothing from a listing.
	if entries < fewestEntries || !strings.HasPrefix(c.String(), "s3://") {
		return nil
	}
	// Digests spread evenly, so those of one digit tell how large the cache is.
	share := entries * blobsPerEntry / len(digits)
	sizes, isWhole := c.listBlobsOf(ctx, rune(digits[0]), share)
	if !isWhole {
		return sizes
	}
	parts, _ := layout.Each([]rune(digits[1:]), func(digit rune) (blobSizes, error) {
		part, _ := c.listBlobsOf(ctx, digit, 2*share)
		return part, nil
	})
	for _, part := range parts {
		maps.Copy(sizes, part)
	}
	return sizes
}

// listBlobsOf lists at most so many of the blobs whose digests start with a digit.
func (c *Cache) listBlobsOf(ctx context.Context, digit rune, most int) (sizes blobSizes, isWhole bool) {
	sizes = blobSizes{}
	for info, err := range c.Store.List(ctx, layout.BlobsFolder+string(digit)) {
		if err != nil || len(sizes) == most {
			return sizes, false
		}
		sizes[info.Key] = info.Size
	}
	return sizes, true
}
