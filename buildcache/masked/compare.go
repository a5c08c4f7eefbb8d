package masked

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"rcache/buildcache/archive"
)

// A Change says how a member differs.
type Change string

// The changes. A member has the first that applies.
const (
	Removed      Change = "removed"
	Added        Change = "added"
	OtherType    Change = "type"
	OtherContent Change = "content" // of a file, or the target of a link
	OtherMode    Change = "mode"
)

// A Difference is a member that two trees do not share.
type Difference struct {
	Path   string `json:"path"`
	Change Change `json:"change"`
	// Detail says where the difference is, the old side first. It may quote the file.
	Detail string `json:"detail,omitempty"`
}

// Compare returns the differences by path. There are none exactly if the trees have the same digest.
func Compare(ctx context.Context, old, current *Tree) ([]Difference, error) {
	oldMembers, err := old.Members(ctx)
	if err != nil {
		return nil, err
	}
	members, err := current.Members(ctx)
	if err != nil {
		return nil, err
	}
	unmatched := map[string]Member{}
	for _, m := range oldMembers {
		unmatched[m.Path] = m
	}
	var differences []Difference
	for _, m := range members {
		was, existed := unmatched[m.Path]
		delete(unmatched, m.Path)
		d := Difference{Path: m.Path}
		switch {
		case !existed:
			d.Change = Added
		case was.Type != m.Type:
			d.Change = OtherType
			d.Detail = typeNames[was.Type] + ", now " + typeNames[m.Type]
		case was.SHA256 != m.SHA256 || was.Size != m.Size || was.Masked != m.Masked:
			d.Change = OtherContent
			d.Detail, err = describeChange(side{old, was}, side{current, m})
		case was.Mode != m.Mode:
			d.Change = OtherMode
			d.Detail = fmt.Sprintf("%#o, now %#o", uint32(was.Mode), uint32(m.Mode))
		default:
			continue
		}
		if err != nil {
			return nil, err
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		differences = append(differences, d)
	}
	for path := range unmatched {
		differences = append(differences, Difference{Path: path, Change: Removed})
	}
	slices.SortFunc(differences, func(a, b Difference) int { return cmp.Compare(a.Path, b.Path) })
	return differences, nil
}

var typeNames = map[archive.Type]string{
	archive.Folder: "a folder", archive.File: "a file", archive.Symlink: "a link", archive.HardLink: "a hard link",
}

// A side is a member in one of the two trees.
type side struct {
	tree *Tree
	Member
}

func (s side) stored() *archive.Member { return s.tree.table.Members[s.number-1] }

func describeChange(old, current side) (string, error) {
	const largestShown = 256 << 20
	if old.Type == archive.HardLink {
		oldTwin := old.tree.table.Path(old.stored().Twin)
		return fmt.Sprintf("linked to %s, now to %s", oldTwin, current.tree.table.Path(current.stored().Twin)), nil
	}
	if max(old.stored().Size, current.stored().Size) > largestShown {
		return "", nil
	}
	before, err := old.render()
	if err != nil {
		return "", err
	}
	after, err := current.render()
	if err != nil {
		return "", err
	}
	if old.Type == archive.Symlink {
		return fmt.Sprintf("%q, now %q", before, after), nil
	}
	return describeBytes(before, after), nil
}

// render returns the content with each mask's label in its place.
func (s side) render() ([]byte, error) {
	var out bytes.Buffer
	err := s.tree.read(s.number, func(content *io.SectionReader) error {
		return copyUnmasked(&out, content, s.tree.masks[s.number], func(m mask) {
			label := []byte("<" + m.label + ">")
			if m.keepsLength {
				label = append(label, bytes.Repeat([]byte("/"), int(m.length))...)[:m.length]
			}
			out.Write(label)
		})
	})
	return out.Bytes(), err
}
