package view

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"rcache/internal/disk"
	"rcache/internal/install/tree"
)

// A merger fills a new view.
type merger struct {
	dir      string
	linkType string
	grant    tree.Grant
	taken    map[string]occupant // by path in the view
	hidden   []string            // the present member's files that others have
}

type occupant struct {
	member   *Member
	isFolder bool
}

// build makes dir appear whole.
func (m Maker) build(ctx context.Context, dir, linkType string, members []Member, grant tree.Grant) error {
	g := merger{dir: disk.DraftOf(dir), linkType: linkType, grant: grant, taken: map[string]occupant{".": {isFolder: true}}}
	defer func() { _ = tree.RemoveTree(g.dir) }() // the next change tries again
	if err := grant.MakeFolder(g.dir); err != nil {
		return err
	}
	for i := range members {
		member := &members[i]
		g.hidden = nil
		if err := g.addFolder(ctx, member, member.Prefix, member.Folder, nil); err != nil {
			return err
		}
		if len(g.hidden) > 0 {
			m.Progress.Warnf("the view leaves out %d of the files of %s; %s, for one, comes from %s",
				len(g.hidden), member.Ref(), g.hidden[0], g.taken[g.hidden[0]].member.Ref())
		}
	}
	return os.Rename(g.dir, dir)
}

// makeFolder reports false if a file is in the way.
func (g *merger) makeFolder(member *Member, place string) (bool, error) {
	if there, ok := g.taken[place]; ok {
		if !there.isFolder {
			g.hidden = append(g.hidden, place)
		}
		return there.isFolder, nil
	}
	if ok, err := g.makeFolder(member, filepath.Dir(place)); !ok {
		return false, err
	}
	g.taken[place] = occupant{member, true}
	err := g.grant.MakeFolder(filepath.Join(g.dir, place))
	return err == nil, err
}

// addFolder merges source into place. within has the real folders that lead to it.
func (g *merger) addFolder(ctx context.Context, member *Member, source, place string, within []string) error {
	if ok, err := g.makeFolder(member, place); !ok || ctx.Err() != nil {
		return cmp.Or(err, ctx.Err())
	}
	entries, err := os.ReadDir(source)
	if err != nil {
		return err
	}
	within = append(within, source)
	for _, entry := range entries {
		from, to := filepath.Join(source, entry.Name()), filepath.Join(place, entry.Name())
		_, taken := g.taken[to]
		switch folder := linkedFolder(member, entry, from, within); {
		case source == member.Prefix && entry.Name() == ".spack": // Spack's notes on the one package
		case folder != "":
			err = g.addFolder(ctx, member, folder, to, within)
		case taken:
			g.hidden = append(g.hidden, to)
		default:
			g.taken[to] = occupant{member, false}
			err = g.addFile(from, filepath.Join(g.dir, to), entry.Type())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// linkedFolder returns the folder that an entry is, or "". A link such as lib64 -> lib
// counts as its target, so that it merges with another package's lib64, unless it would lead round in a circle.
func linkedFolder(member *Member, entry fs.DirEntry, path string, within []string) string {
	if entry.IsDir() {
		return path
	}
	if entry.Type()&fs.ModeSymlink == 0 {
		return ""
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return ""
	}
	prefix, _ := filepath.EvalSymlinks(member.Prefix)
	target, _ := filepath.EvalSymlinks(path)
	inside, ok := strings.CutPrefix(target, prefix+"/")
	target = filepath.Join(member.Prefix, inside)
	for _, folder := range within {
		ok = ok && !strings.HasPrefix(folder+"/", target+"/")
	}
	if !ok {
		return ""
	}
	return target
}

func (g *merger) addFile(from, to string, kind fs.FileMode) error {
	switch {
	case g.linkType == "symlink" || !kind.IsRegular():
		return os.Symlink(from, to)
	case g.linkType == "hardlink":
		return os.Link(from, to)
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}
