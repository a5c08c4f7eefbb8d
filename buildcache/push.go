package buildcache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"rcache/buildcache/runenv"
	"rcache/cache"
	"rcache/internal/disk"
	"rcache/spec"
	"rcache/verify"
)

// A Package is a built tree and what is known about it.
type Package struct {
	Dir string // where the tree is now

	// Node is the package. One with no hash has no recipe behind it, and is
	// named by its content.
	Node *spec.Node

	// Prefixes are the paths that the tree may name. If none is an OwnPrefix, Dir is.
	Prefixes []Prefix

	InputDigest string
	Inputs      []Input
	RunEnv      runenv.Ops
	License     string
	Private     bool
	InstallHook bool
	BuildTime   time.Duration
	Origin      Origin

	// KeepStrings leaves the package's own prefix as it is where it lies in binary
	// data, so that it sets no limit to the length of the new one.
	KeepStrings bool

	// Supersede gives the entry a higher revision than the one that it replaces.
	Supersede bool

	// Others are caches whose entries of this hash count as replaced too, so that
	// whoever reads them together with this one takes the new entry.
	Others Set

	// DeferIndex leaves the index to one call of [Cache.Index] after many pushes.
	DeferIndex bool

	// Packed, if set, is told the archive's size once the work for the processor is done.
	Packed func(size int64)
}

// Pushed is the outcome of a push.
type Pushed struct {
	*Entry

	// Leftovers lists, for each VendorPrefix (such as /opt/rocm) and
	// PaddingPrefix, the files that name it. It will not be relocated.
	Leftovers map[string][]string
}

// Push packs, signs and publishes a package, replacing any entry of its hash.
// However it ends, the cache has the old entry or the new one, whole.
func (c *Cache) Push(ctx context.Context, pkg Package, signer verify.Signer, how Transfer) (*Pushed, error) {
	spool, err := cache.NewSpool(c.Store)
	if err != nil {
		return nil, err
	}
	defer func() { _ = spool.Close() }()
	d, err := pack(ctx, pkg, c.spoolWriter(spool), how)
	if err != nil {
		return nil, fmt.Errorf("pack %s@%s for %s: %w", pkg.Node.Name, pkg.Node.Version, c, err)
	}
	if pkg.Packed != nil {
		pkg.Packed(d.Blobs[ArchiveBlob].Size)
	}
	entry, err := c.commit(ctx, d, spool, signer, succession{pkg.Supersede, pkg.Others}, refsOf(spec.AllTypes, pkg.Node.Direct(spec.AllTypes)...))
	if err != nil {
		return nil, fmt.Errorf("push %s: %w", d.Ref, err)
	}
	if !pkg.DeferIndex {
		c.indexPushed(ctx, d.Ref)
	}
	return &Pushed{Entry: entry, Leftovers: d.leftovers}, nil
}

func (c *Cache) spoolWriter(spool cache.Spool) io.Writer {
	if _, local := c.Store.(cache.Spooler); local {
		return &eagerWriter{file: spool.File()}
	}
	return disk.Writer(spool.File())
}

// An eagerWriter lets the disk work while the rest is still being packed.
type eagerWriter struct {
	file             *os.File
	written, started int64
}

func (w *eagerWriter) Write(p []byte) (int, error) {
	const batch = 4 << 20
	n, err := disk.Writer(w.file).Write(p)
	if w.written += int64(n); w.written-w.started >= batch {
		startWriteback(w.file, w.started, w.written-w.started)
		w.started = w.written
	}
	return n, err
}

// A succession says how a new entry relates to earlier ones of its hash; see [Package].
type succession struct {
	supersede bool
	others    Set
}

func (c *Cache) indexPushed(ctx context.Context, ref Ref) {
	if err := c.renewIndex(ctx, ref); err != nil {
		c.warn(fmt.Errorf("%s is pushed, but a web server will not list it until the next push of that name: %w", ref, err))
	}
}

// commit writes in the order that docs/format.md gives.
func (c *Cache) commit(ctx context.Context, d *draft, spool cache.Spool, signer verify.Signer, after succession, needs []Ref) (*Entry, error) {
	held, err := c.takeLease(ctx, append(d.objects(), entryGuard(d.Hash)), needs...)
	if err != nil {
		return nil, err
	}
	defer held.release(ctx)

	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return spool.Commit(groupCtx, blobKey(d.Blobs[ArchiveBlob].Digest)) })
	for digest, stored := range d.stored {
		group.Go(func() error { return c.put(groupCtx, blobKey(digest), stored) })
	}
	group.Go(func() error { return c.putObjects(groupCtx, d.hints()) })
	if err := group.Wait(); err != nil {
		return nil, err
	}

	if d.Revision, err = c.nextRevision(ctx, &d.Manifest, after); err != nil {
		return nil, err
	}
	signed, err := signManifest(&d.Manifest, signer)
	if err != nil {
		return nil, err
	}
	if err := held.commit(ctx, d.Ref, signed); err != nil {
		return nil, err
	}
	return &Entry{Manifest: d.Manifest, Cache: c, Pointer: signed}, nil
}

// nextRevision counts on from trusted entries only; any other is replaced as if absent.
func (c *Cache) nextRevision(ctx context.Context, m *Manifest, after succession) (int, error) {
	caches := append(Set{c}, slices.DeleteFunc(slices.Clone(after.others), func(other *Cache) bool { return other == c })...)
	entries, errs := each(caches, func(from *Cache) (*stated, error) { return from.readStated(ctx, m.Ref) })
	if errors.Is(errs[0], cache.ErrUnreachable) || errors.Is(errs[0], errors.ErrUnsupported) {
		return 0, errs[0]
	}
	revision := 1
	for _, old := range entries {
		switch {
		case old == nil || old.distrust != nil:
		case after.supersede || old.Withdrawn != "" || old.InputDigest != m.InputDigest:
			revision = max(revision, old.Revision+1)
		default:
			revision = max(revision, old.Revision)
		}
	}
	return revision, ctx.Err()
}

// CheckWritable finds out, before a long build, whether a push would be refused.
func (c *Cache) CheckWritable(ctx context.Context) error {
	held, err := c.takeLease(ctx, nil)
	if err != nil {
		return fmt.Errorf("cannot push to %s: %w", c, err)
	}
	held.release(ctx)
	return nil
}
