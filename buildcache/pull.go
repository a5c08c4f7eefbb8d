package buildcache

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"rcache/buildcache/archive"
	"rcache/relocate"
)

// Transfer tunes the moving of an archive. The zero value uses all cores.
type Transfer struct {
	Jobs     int
	Progress func(bytes int64) // is told of each step's bytes, from any goroutine
}

// A Pull is an entry that is ready to be unpacked for certain paths.
type Pull struct {
	*Entry
	Targets []string            // what each of the manifest's prefixes becomes
	Stored  map[BlobRole][]byte // the blobs that a [Receipt] needs, verified and still compressed

	target func(Prefix) string
	table  *archive.Table
	edits  map[int]relocate.Edits

	riskyScripts []string
}

// Prepare does all that can fail short of reading the archive. target gives the
// new path of each prefix. If one is too long, the error is a *FitError; for a
// foreign entry it may come from Unpack, which also completes the Pull.
func (e *Entry) Prepare(ctx context.Context, target func(Prefix) string) (*Pull, error) {
	if e.Distrust != nil {
		return nil, e.Cache.pointerError(e.Ref, e.Distrust)
	}
	if err := e.Withdrawal(); err != nil {
		return nil, err
	}
	p := &Pull{Entry: e, target: target}
	if e.receiver != nil {
		if quick := e.receiver.quickWay(ctx); quick != nil {
			e.receiver.noteWay(quick)
		}
	}
	if err := e.CheckBase(ctx); err != nil {
		return nil, err
	}
	return p, p.plan(ctx)
}

// Unpack fills the empty folder dir in one pass: fetch, verify, decode, relocate
// and write. After an error dir holds a part of the package, so unpack beside the
// prefix and rename.
func (p *Pull) Unpack(ctx context.Context, dir string, how Transfer) error {
	if err := p.content().unpack(ctx, p, dir, how); err != nil {
		return err
	}
	p.warnOfScripts()
	return nil
}

// UnpackAsBuilt fills the empty folder dir with the files as they were built, and returns the prefixes that they name.
func (e *Entry) UnpackAsBuilt(ctx context.Context, dir string, how Transfer) ([]Prefix, error) {
	pkg := Package{Dir: dir}
	err := e.content().restore(ctx, e, &pkg, how)
	return pkg.Prefixes, err
}

func (p *Pull) plan(ctx context.Context) error {
	targets := make([]string, len(p.Prefixes))
	for i, prefix := range p.Prefixes {
		targets[i] = p.target(prefix)
	}
	if err := p.checkFixedLengths(targets); err != nil {
		return err
	}
	p.Targets = targets
	if err := p.readBlobs(ctx); err != nil {
		return err
	}
	if p.Stored[planBlob] == nil {
		return nil // a foreign entry has no plan until it is extracted
	}
	var err error
	p.table, err = decodeTable(p.Stored[membersBlob])
	if err != nil {
		return p.blobError(membersBlob, err)
	}
	var planned relocationPlan
	if err := decodeJSON(p.Stored[planBlob], &planned); err != nil {
		return p.blobError(planBlob, err)
	}
	move, err := p.moveTo(targets)
	if err != nil {
		return err
	}
	p.edits, err = p.planEdits(planned, p.table, move)
	if _, misfit := errors.AsType[*FitError](err); misfit {
		return err
	}
	if err != nil {
		return p.blobError(planBlob, err)
	}
	p.riskyScripts = p.scriptsAtRisk(planned)
	return nil
}

// checkFixedLengths refuses, from the manifest alone, the target that is furthest from fitting into binary data.
func (m *Manifest) checkFixedLengths(targets []string) error {
	worst := &FitError{Ref: m.Ref}
	for i, prefix := range m.Prefixes {
		excess := len(targets[i]) - len(prefix.Path)
		if prefix.FixedLength && prefix.Role != CompilerPrefix && excess > worst.Excess {
			worst.Excess = excess
			worst.Place = "a binary that holds the path " + prefix.Path
		}
	}
	if worst.Excess > 0 {
		return worst
	}
	return nil
}

// keptBlobs are those of [Pull.Stored], and so of a [Receipt].
var keptBlobs = []BlobRole{membersBlob, planBlob, SpecBlob, InputsBlob, runEnvBlob, ProvenanceBlob}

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

func decodeTable(stored []byte) (*archive.Table, error) {
	decoded, err := DecodeBlob(stored)
	if err != nil {
		return nil, err
	}
	return archive.DecodeTable(decoded)
}

// CountFiles returns how many of an entry's members are not folders.
func (e *Entry) CountFiles(ctx context.Context) (int, error) {
	stored, err := e.storedBlob(ctx, membersBlob)
	if err != nil {
		return 0, err
	}
	table, err := decodeTable(stored)
	if err != nil {
		return 0, err
	}
	isFolder := func(m *archive.Member) bool { return m.Type == archive.Folder }
	return len(slices.DeleteFunc(table.Members, isFolder)), nil
}

// A relocationPlan is the content of the plan blob.
type relocationPlan struct {
	Files    []plannedFile            `json:"files"`
	Bytecode map[int]archive.Bytecode `json:"bytecode,omitempty"` // by member
}

type plannedFile struct {
	Member int `json:"member"`
	*relocate.File
}

// moveTo returns the move of the manifest's prefixes to targets.
func (m *Manifest) moveTo(targets []string) (relocate.Move, error) {
	move := relocate.Move{To: targets, Grow: true}
	for _, prefix := range m.Prefixes {
		move.From = append(move.From, prefix.Path)
	}
	if len(move.From) != len(move.To) {
		return move, fmt.Errorf("%s has %d targets for %d prefixes", m.Ref, len(move.To), len(move.From))
	}
	return move, nil
}

// planEdits returns, by member, the changes that make a move. If they do not fit, the error is a *FitError.
func (m *Manifest) planEdits(
	planned relocationPlan, table *archive.Table, move relocate.Move,
) (map[int]relocate.Edits, error) {
	// In binary data a compiler's path is mostly a note on the build, and no reason to refuse a package.
	isLongerCompiler := func(site relocate.Site) bool {
		i := site.Prefix()
		if i < 0 || i >= len(m.Prefixes) {
			return false // the move refuses it
		}
		return m.Prefixes[i].Role == CompilerPrefix && len(move.To[i]) > len(move.From[i])
	}
	byMember := make(map[int]relocate.Edits, len(planned.Files))
	worst := &FitError{Ref: m.Ref}
	for _, f := range planned.Files {
		if f.File == nil || f.Member < 1 || f.Member > len(table.Members) {
			return nil, fmt.Errorf("there is no member %d", f.Member)
		}
		if f.Kind == relocate.Binary {
			f.Sites = slices.DeleteFunc(f.Sites, isLongerCompiler)
		}
		edits, err := move.Edits(f.File)
		misfit, isMisfit := errors.AsType[*relocate.FitError](err)
		switch {
		case isMisfit && misfit.Excess > worst.Excess:
			worst.Excess = misfit.Excess
			worst.Place = fmt.Sprintf("the %s of %s", misfit.Place, table.Path(f.Member))
		case !isMisfit && err != nil:
			return nil, err
		}
		byMember[f.Member] = edits
	}
	if worst.Excess > 0 {
		return nil, worst
	}
	for member, bytecode := range planned.Bytecode {
		byMember[member] = bytecode.Stamp(byMember[member], m.Built)
	}
	return byMember, nil
}
