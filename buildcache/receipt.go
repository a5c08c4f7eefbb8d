package buildcache

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"rcache/buildcache/archive"
	"rcache/buildcache/runenv"
	"rcache/cache"
	"rcache/relocate"
)

// A Receipt is what is kept of a [Pull] to use and check its files without the cache.
type Receipt struct {
	Manifest
	Dir     string // holds each of [Pull.Stored] in a file named for its role
	Targets []string
}

// ClaimedManifest returns what a pointer says, whoever has signed it. It is for
// a pointer that passed [OpenPointer] before it was kept.
func ClaimedManifest(pointer []byte) (*Manifest, error) {
	p, err := parsePointer(pointer)
	if err != nil {
		return nil, err
	}
	var m Manifest
	return &m, json.Unmarshal(p.Payload, &m)
}

// Stored returns a kept blob, still compressed, if it matches the manifest.
func (r *Receipt) Stored(role BlobRole) ([]byte, error) {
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

func decodeKept[T any](r *Receipt, role BlobRole, value *T) error {
	content, err := r.Stored(role)
	if err == nil {
		content, err = DecodeBlob(content)
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(content, value)
}

func (r *Receipt) move() (relocate.Move, error) {
	move := relocate.Move{To: r.Targets, Grow: true}
	for _, prefix := range r.Prefixes {
		move.From = append(move.From, prefix.Path)
	}
	if len(move.From) != len(move.To) {
		return move, fmt.Errorf("%s has %d targets for %d prefixes", r.Dir, len(move.To), len(move.From))
	}
	return move, nil
}

// RunEnv returns the changes to the environment that the package's recipes asked for, relocated.
func (r *Receipt) RunEnv() (runenv.Ops, error) {
	if _, ok := r.Blobs[RunEnvBlob]; !ok {
		return nil, nil
	}
	var ops runenv.Ops
	err := decodeKept(r, RunEnvBlob, &ops)
	scanner, scanErr := newScanner(r.Prefixes)
	literal, moveErr := r.move()
	if err = errors.Join(err, scanErr, moveErr); err != nil {
		return nil, err
	}
	escaped := relocate.Move{From: literal.From}
	for _, to := range literal.To {
		escaped.To = append(escaped.To, strings.ReplaceAll(to, "$", "$$"))
	}
	for i, op := range ops {
		move := literal
		if op.Expand {
			move = escaped
		}
		ops[i] = ops[i : i+1].Rewrite(func(value string) string {
			moved, _ := move.Text(value, scanner.Text(value, relocate.Text)) // any path fits in text
			return moved
		})[0]
	}
	return ops, nil
}

// NamesPrefixes reports whether any of the files was relocated, and so is tied to the targets.
func (r *Receipt) NamesPrefixes() bool {
	var planned plan
	return decodeKept(r, PlanBlob, &planned) != nil || len(planned.Files) > 0
}

// Check compares the files in dir with those that were unpacked. Its error says that the receipt is damaged.
func (r *Receipt) Check(ctx context.Context, dir string, jobs int) ([]archive.Difference, error) {
	kept, err := cache.OpenDir(r.Dir)
	if err != nil {
		return nil, err
	}
	p := &Pull{Entry: &Entry{Manifest: r.Manifest, Cache: &Cache{Store: kept}}, Targets: r.Targets, Stored: map[BlobRole][]byte{}}
	for _, role := range keptBlobs {
		if _, ok := r.Blobs[role]; ok {
			if p.Stored[role], err = r.Stored(role); err != nil {
				return nil, err
			}
		}
	}
	move, err := r.move()
	if err != nil {
		return nil, err
	}
	content, err := DecodeBlob(p.Stored[MembersBlob])
	if err != nil {
		return nil, err
	}
	if p.table, err = archive.DecodeTable(content); err != nil {
		return nil, err
	}
	if err := p.planEdits(move); err != nil {
		return nil, err
	}
	return archive.Check(ctx, p.table, p.edits, dir, jobs)
}
