package buildcache

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	json "github.com/go-json-experiment/json/v1"

	"rcache/buildcache/archive"
	"rcache/buildcache/runenv"
	"rcache/relocate"
)

// A Receipt is what is kept of a [Pull] to use and check its files without the cache.
type Receipt struct {
	Manifest
	Dir     string // holds each of [Pull.Stored] in a file named for its role
	Targets []string
}

// stored returns a kept blob, still compressed, if it matches the manifest.
func (r *Receipt) stored(role BlobRole) ([]byte, error) {
	path := filepath.Join(r.Dir, string(role))
	stored, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if err := r.Blobs[role].Digest.Check(stored); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return stored, nil
}

// Blob is [Entry.Blob] for a blob that was kept.
func (r *Receipt) Blob(role BlobRole) ([]byte, error) {
	if _, recorded := r.Blobs[role]; !recorded {
		return nil, nil
	}
	stored, err := r.stored(role)
	if err != nil {
		return nil, err
	}
	return DecodeBlob(stored)
}

// RunEnv returns the changes to the environment that the package's recipes asked for, relocated.
func (r *Receipt) RunEnv() (runenv.Ops, error) {
	text, err := r.Blob(runEnvBlob)
	if text == nil {
		return nil, err
	}
	var ops runenv.Ops
	if err := json.Unmarshal(text, &ops); err != nil {
		return nil, err
	}
	return r.moveRunEnv(ops, r.Targets)
}

// moveRunEnv puts in the place of each of the manifest's prefixes its target.
func (m *Manifest) moveRunEnv(ops runenv.Ops, targets []string) (runenv.Ops, error) {
	scanner, err := newScanner(m.Prefixes)
	if err != nil {
		return nil, err
	}
	literal, err := m.moveTo(targets)
	if err != nil {
		return nil, err
	}
	escaped := relocate.Move{From: literal.From}
	for _, to := range literal.To {
		escaped.To = append(escaped.To, strings.ReplaceAll(to, "$", "$$"))
	}
	return ops.Map(func(op runenv.Op) runenv.Op {
		move := literal
		if op.Expand {
			move = escaped
		}
		return op.Rewrite(func(value string) string {
			moved, _ := move.Text(value, scanner.Text(value, relocate.Text)) // any path fits in text
			return moved
		})
	}), nil
}

// NamesPrefixes reports whether any of the files was relocated, and so is tied to the targets. In doubt, it is.
func (r *Receipt) NamesPrefixes() bool {
	var planned relocationPlan
	text, _ := r.Blob(planBlob) // no text is no JSON either
	err := json.Unmarshal(text, &planned)
	return err != nil || len(planned.Files) > 0
}

// Check compares the files in dir with those that were unpacked. Its error says that the receipt is damaged.
func (r *Receipt) Check(ctx context.Context, dir string, jobs int) (archive.Checked, error) {
	kept := map[BlobRole][]byte{}
	for _, role := range keptBlobs {
		if _, recorded := r.Blobs[role]; !recorded {
			continue
		}
		stored, err := r.stored(role)
		if err != nil {
			return archive.Checked{}, err
		}
		kept[role] = stored
	}
	table, err := decodeTable(kept[membersBlob])
	if err != nil {
		return archive.Checked{}, err
	}
	options, err := r.written(table)
	if err != nil {
		return archive.Checked{}, err
	}
	options.Jobs = jobs
	return archive.Check(ctx, table, dir, options)
}

// written says how the files of the package's table were changed as they were installed.
func (r *Receipt) written(table *archive.Table) (archive.CheckOptions, error) {
	stored, err := r.stored(planBlob)
	if err != nil {
		return archive.CheckOptions{}, err
	}
	var planned relocationPlan
	if err := decodeJSON(stored, &planned); err != nil {
		return archive.CheckOptions{}, err
	}
	move, err := r.moveTo(r.Targets)
	if err != nil {
		return archive.CheckOptions{}, err
	}
	options := archive.CheckOptions{Bytecode: planned.Bytecode, ModTime: r.Built}
	options.Edits, err = r.planEdits(planned, table, move)
	if err != nil {
		return archive.CheckOptions{}, err
	}
	// No record says which release installed the files.
	options.OtherEdits = sync.OnceValue(func() map[int]relocate.Edits {
		return r.firstReleaseEdits(planned, table, move)
	})
	return options, nil
}

// firstReleaseEdits are what that release made of a plan: it gave long #! lines another form, and left bytecode alone.
func (r *Receipt) firstReleaseEdits(
	planned relocationPlan, table *archive.Table, move relocate.Move,
) map[int]relocate.Edits {
	planned.Bytecode = nil
	move.TwoLineShebangs = true
	edits, _ := r.planEdits(planned, table, move) // it fails only where the present form would have
	return edits
}
