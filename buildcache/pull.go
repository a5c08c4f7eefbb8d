package buildcache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"rcache/buildcache/archive"
	"rcache/relocate"
)

// plan is the content of the plan blob.
type plan struct {
	Files []plannedFile `json:"files"`
}

type plannedFile struct {
	Member int `json:"member"`
	*relocate.File
}

// A FitError reports an entry that cannot move to paths as long as those asked for.
type FitError struct {
	Ref    Ref
	Place  string // what has no room
	Excess int    // how much shorter the new paths must be
}

func (e *FitError) Error() string {
	return fmt.Sprintf("%s: the new prefix is %d characters too long for %s", e.Ref, e.Excess, e.Place)
}

// A Pull is an entry that is ready to be unpacked for certain paths.
type Pull struct {
	*Entry
	Targets []string            // what each of the manifest's prefixes becomes
	Stored  map[BlobRole][]byte // every blob but the archive, verified and still compressed

	target func(Prefix) string
	table  *archive.Table
	edits  map[int]relocate.Edits
}

// Prepare does all that can fail short of reading the archive. target gives the
// new path of each prefix. If one is too long, the error is a *FitError; for a
// foreign entry it may come from Unpack, which also completes the Pull.
func (e *Entry) Prepare(ctx context.Context, target func(Prefix) string) (*Pull, error) {
	if err := e.Withdrawal(); err != nil {
		return nil, err
	}
	p := &Pull{Entry: e, target: target}
	return p, p.plan(ctx)
}

func (p *Pull) plan(ctx context.Context) error {
	move := relocate.Move{Grow: true}
	misfit := &FitError{Ref: p.Ref}
	for _, prefix := range p.Prefixes {
		to := p.target(prefix)
		move.From, move.To = append(move.From, prefix.Path), append(move.To, to)
		if excess := len(to) - len(prefix.Path); prefix.FixedLength && prefix.Role != CompilerPrefix && excess > misfit.Excess {
			misfit.Excess, misfit.Place = excess, "a binary that holds the path "+prefix.Path
		}
	}
	if misfit.Excess > 0 {
		return misfit
	}
	p.Targets = move.To
	if err := p.readBlobs(ctx); err != nil || p.Foreign != nil && p.Stored[PlanBlob] == nil {
		return err
	}
	if err := p.readTable(); err != nil {
		return p.blobError(MembersBlob, err)
	}
	return p.planEdits(move)
}

// keptBlobs are those of [Pull.Stored], and so of a [Receipt].
var keptBlobs = []BlobRole{MembersBlob, PlanBlob, SpecBlob, InputsBlob, RunEnvBlob, ProvenanceBlob}

func (p *Pull) readBlobs(ctx context.Context) error {
	p.Stored = map[BlobRole][]byte{}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	for _, role := range keptBlobs {
		if _, ok := p.Blobs[role]; !ok {
			continue
		}
		group.Go(func() error {
			stored, err := p.storedBlob(ctx, role)
			mu.Lock()
			defer mu.Unlock()
			p.Stored[role] = stored
			return err
		})
	}
	return group.Wait()
}

func (p *Pull) readTable() error {
	content, err := DecodeBlob(p.Stored[MembersBlob])
	if err != nil {
		return err
	}
	if p.table, err = archive.DecodeTable(content); err != nil {
		return err
	}
	if size := p.Blobs[ArchiveBlob].Size; p.Kind != ForeignKind && p.table.StoredSize() != size {
		return fmt.Errorf("its frames have %d bytes, and the archive %d", p.table.StoredSize(), size)
	}
	return nil
}

func (p *Pull) planEdits(move relocate.Move) error {
	var planned plan
	if err := decodeJSON(p.Entry, PlanBlob, p.Stored[PlanBlob], &planned); err != nil {
		return err
	}
	p.edits = make(map[int]relocate.Edits, len(planned.Files))
	worst := &FitError{Ref: p.Ref}
	for _, f := range planned.Files {
		if f.File == nil || f.Member < 1 || f.Member > len(p.table.Members) {
			return p.blobError(PlanBlob, fmt.Errorf("there is no member %d", f.Member))
		}
		if f.Kind == relocate.Binary {
			f.Sites = slices.DeleteFunc(f.Sites, p.isLongerCompiler)
		}
		edits, err := move.Edits(f.File)
		if misfit, ok := errors.AsType[*relocate.FitError](err); ok {
			if misfit.Excess > worst.Excess {
				worst.Excess, worst.Place = misfit.Excess, fmt.Sprintf("the %s of %s", misfit.Place, p.table.Path(f.Member))
			}
		} else if err != nil {
			return p.blobError(PlanBlob, err)
		}
		p.edits[f.Member] = edits
	}
	if worst.Excess > 0 {
		return worst
	}
	return nil
}

// isLongerCompiler finds the sites that binary data keeps as they are: a
// compiler's path there is mostly a note on the build, and no reason to refuse a package.
func (p *Pull) isLongerCompiler(site relocate.Site) bool {
	i := site.Prefix()
	return 0 <= i && i < len(p.Prefixes) && p.Prefixes[i].Role == CompilerPrefix && len(p.Targets[i]) > len(p.Prefixes[i].Path)
}

// Transfer tunes the moving of an archive. The zero value uses all cores.
type Transfer struct {
	Jobs     int
	Progress func(bytes int64) // is told of each step's bytes, from any goroutine
}

// Unpack fills the empty folder dir in one pass: fetch, verify, decode, relocate
// and write. After an error dir holds a part of the package, so unpack beside the
// prefix and rename.
func (p *Pull) Unpack(ctx context.Context, dir string, how Transfer) error {
	if p.Foreign != nil {
		return p.unpackForeign(ctx, dir, how)
	}
	key := blobKey(p.Blobs[ArchiveBlob].Digest)
	open := func(ctx context.Context, offset, length int64) (io.ReadCloser, error) {
		return p.Cache.Store.Get(ctx, key, offset, length)
	}
	opts := archive.UnpackOptions{Edits: p.edits, ModTime: p.Built, Jobs: how.Jobs, Progress: how.Progress}
	err := archive.Unpack(ctx, p.table, open, dir, opts)
	if data, ok := errors.AsType[*archive.DataError](err); ok {
		return p.blobError(ArchiveBlob, data.Err)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", p.Ref, err)
	}
	return nil
}
