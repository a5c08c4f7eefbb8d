package buildcache

import (
	"context"
	"errors"
	"fmt"
	"maps"

	json "github.com/go-json-experiment/json/v1"

	"rcache/buildcache/archive"
	"rcache/relocate"
	"rcache/verify"
)

// unpackForeign extracts, then scans and edits: the archive says only at its end which paths it names.
func (p *Pull) unpackForeign(ctx context.Context, dir string, how Transfer) error {
	tree, err := p.Foreign.Archive.Extract(ctx, dir, how)
	if err != nil {
		return err
	}
	if err := p.describeForeign(ctx, tree); err != nil {
		return fmt.Errorf("%s: %w", p.Ref, err)
	}
	if err := p.plan(ctx); err != nil {
		return err
	}
	if err := tree.Edit(ctx, p.edits); err != nil {
		return fmt.Errorf("%s: relocate %w", p.Ref, err)
	}
	return nil
}

// describeForeign gives the pull the manifest, member table and plan that an entry of our own would have had.
func (p *Pull) describeForeign(ctx context.Context, tree *ForeignTree) error {
	pkg := Package{Node: p.Foreign.Node, Prefixes: tree.Prefixes, RunEnv: p.Foreign.RunEnv}
	d, err := survey(&pkg, func(scanner *relocate.Scanner) (*archive.Packed, error) {
		return tree.Scan(ctx, scanner, tree.Texts, tree.Others)
	})
	if err != nil {
		return err
	}
	entry := *p.Entry
	entry.Size, entry.Files, entry.Prefixes, entry.Blobs = d.Size, d.Files, d.Prefixes, maps.Clone(entry.Blobs)
	entry.Blobs[MembersBlob] = inlineBlob(d.table.Encode())
	if err := addInline(entry.Blobs, PlanBlob, d.planned); err != nil {
		return err
	}
	p.Entry = &entry
	entry.Pointer, err = foreignPointerOf(entry.Manifest, entry.Foreign.Signed)
	return err
}

// A foreignPointer stands for a pointer in the record of an installed package.
// No signature covers its payload, so no cache may hold one.
type foreignPointer struct {
	Payload []byte `json:"payload"`
	Foreign []byte `json:"foreign"`
}

func foreignPointerOf(m Manifest, signed []byte) ([]byte, error) {
	m.Blobs = maps.Clone(m.Blobs)
	for role, blob := range m.Blobs {
		blob.Data = nil // the record has a file for each
		m.Blobs[role] = blob
	}
	payload, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	return json.Marshal(foreignPointer{payload, signed})
}

// OpenRecordedPointer is [OpenPointer] for the record of an installed package,
// which may have come from a foreign entry. Then the policy judges that entry's
// signatures, but the manifest, of the kind [ForeignKind], is the installer's own word.
func OpenRecordedPointer(data []byte, want Ref, policy verify.Policy) (*Manifest, error) {
	var p foreignPointer
	if json.Unmarshal(data, &p) != nil || p.Foreign == nil {
		return OpenPointer(data, want, policy)
	}
	if _, err := policy.OpenClearsigned(p.Foreign); err != nil {
		return nil, err
	}
	var m Manifest
	if err := json.Unmarshal(p.Payload, &m); err != nil || m.Kind != ForeignKind || m.Hash != want.Hash {
		return nil, damaged(errors.New("its record describes another package"))
	}
	return &m, nil
}
