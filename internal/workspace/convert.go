package workspace

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"rcache/buildcache"
	"rcache/buildcache/spackcache"
	"rcache/cache"
	"rcache/internal/build"
	"rcache/internal/parallel"
	"rcache/verify"
)

// Conversion says in which formats a copy arrives, and who signs what is converted.
type Conversion struct {
	Format   build.Format
	Key      string
	Unsigned bool // see [buildcache.ConvertOptions]
}

// A converter is [buildcache.Cache.Copy] between formats.
type converter struct {
	Conversion
	buildcache.CopyOptions
	to      *build.Destination
	how     buildcache.ConvertOptions
	touched bool // Spack's format may have changed
}

func (w *Workspace) newConverter(to string, c Conversion, o buildcache.CopyOptions) (*converter, error) {
	destination, err := w.destination(PushOptions{To: to, Key: c.Key}, nil)
	how := buildcache.ConvertOptions{Transfer: buildcache.Transfer{Jobs: w.Options.Jobs, Progress: o.Progress}, Unsigned: c.Unsigned}
	return &converter{Conversion: c, CopyOptions: o, to: destination, how: how}, err
}

func isForeign(e *buildcache.Entry) bool { return e.Foreign != nil }

// copy returns one outcome for each entry, unless it had to stop.
func (k *converter) copy(ctx context.Context, entries []*buildcache.Entry) ([]buildcache.Copied, error) {
	const parallelConversions = 8
	if !k.Format.HasSpack() && !slices.ContainsFunc(entries, isForeign) {
		return k.copyBytes(ctx, entries)
	}
	signer, err := k.to.Signer()
	if err == nil && k.Format.HasSpack() {
		err = spackcache.CheckWritable(k.to.Push, signer)
	}
	if err != nil {
		return nil, fmt.Errorf("an entry is signed anew when it changes its format: %w", err)
	}
	k.touched = k.Format.HasSpack() && !k.DryRun
	outcomes, errs := parallel.Attempt(parallelConversions, entries, func(e *buildcache.Entry) (buildcache.Copied, error) {
		outcome := buildcache.Copied{Ref: e.Ref, Revision: e.Revision, Withdrawn: e.Withdrawn, Status: buildcache.CopyPresent}
		err := k.convert(ctx, e, signer, &outcome)
		if err != nil {
			outcome.Status, outcome.Error = buildcache.CopyFailed, err.Error()
		}
		return outcome, err
	})
	if !k.Format.HasOwn() {
		return outcomes, errors.Join(errs...)
	}
	copies, err := k.copyBytes(ctx, slices.DeleteFunc(slices.Clone(entries), isForeign))
	for _, copied := range copies {
		i := slices.IndexFunc(outcomes, func(c buildcache.Copied) bool { return c.Hash == copied.Hash })
		if outcomes[i].Status != buildcache.CopyFailed && copied.Status != buildcache.CopyPresent {
			copied.Bytes += outcomes[i].Bytes
			outcomes[i] = copied
		}
	}
	return outcomes, errors.Join(append(errs, err)...)
}

// copyBytes copies entries of rcache's format. A withdrawal reaches Spack's users of the destination too, as yank's does.
func (k *converter) copyBytes(ctx context.Context, entries []*buildcache.Entry) ([]buildcache.Copied, error) {
	outcomes, err := k.to.Push.Copy(ctx, entries, k.CopyOptions)
	if k.DryRun || k.Format.HasSpack() {
		return outcomes, err
	}
	var withdrawn []buildcache.Ref
	for _, c := range outcomes {
		switch {
		case c.Withdrawn != "" && c.Status != buildcache.CopyFailed && c.Status != buildcache.CopySuperseded:
			withdrawn = append(withdrawn, c.Ref)
		case c.Status == buildcache.CopyWritten:
			spackcache.WarnIfOutdated(ctx, k.to.Push, c.Ref, c.Revision)
		}
	}
	return outcomes, errors.Join(err, spackcache.Withdraw(ctx, k.to.Push, withdrawn))
}

// convert writes an entry in those of the formats that cannot be had by copying its bytes.
func (k *converter) convert(ctx context.Context, e *buildcache.Entry, signer verify.Signer, outcome *buildcache.Copied) error {
	c := k.to.Push
	if e.Private && e.Withdrawn == "" && !k.Private {
		outcome.Status = buildcache.CopyPrivate
		return nil
	}
	own, err := c.Entry(ctx, e.Ref)
	if err == nil && own.Revision > e.Revision && (e.Foreign == nil || own.Withdrawn != "") {
		outcome.Status = buildcache.CopySuperseded
		return nil
	}
	if e.Withdrawn != "" {
		if k.touched {
			return spackcache.Remove(ctx, c, e.Ref)
		}
		return nil
	}
	toOwn := k.Format.HasOwn() && e.Foreign != nil && (err != nil || own.CheckPresent(ctx) != nil)
	if toOwn && err != nil && !k.Force && !errors.Is(err, cache.ErrNotFound) && !errors.Is(err, buildcache.ErrDamaged) {
		return fmt.Errorf("only --force replaces the entry that is there: %w", err)
	}
	toSpack := k.Format.HasSpack() && !spackcache.Holds(ctx, c, e, signer)
	if toOwn || toSpack {
		outcome.Status = buildcache.CopyWritten
	}
	if k.DryRun || !toOwn && !toSpack {
		return nil
	}
	return e.Repack(ctx, k.how, func(pkg buildcache.Package) error {
		count := func(pushed *buildcache.Pushed, err error) error {
			if err == nil {
				outcome.Bytes += pushed.Blobs[buildcache.ArchiveBlob].Size
			}
			return err
		}
		how := buildcache.Transfer{Jobs: k.how.Jobs}
		if toOwn {
			if err := count(c.Push(ctx, pkg, signer, how)); err != nil || !toSpack {
				return err
			}
		}
		return count(spackcache.Push(ctx, c, pkg, signer, how))
	})
}

// finish updates Spack's index, once for the whole copy.
func (k *converter) finish(ctx context.Context) error {
	if !k.touched || ctx.Err() != nil {
		return nil
	}
	signer, _ := k.to.Signer() // copy has had it
	return spackcache.Announce(ctx, k.to.Push, signer)
}
