package view

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"rcache/internal/config"
	"rcache/internal/parallel"
	"rcache/internal/progress"
)

// A merger works out the contents of a view, and writes nothing.
type merger struct {
	*contents
	root     string // of the view
	linkType string
	members  []*Member
	progress *progress.Reporter
	seen     func(string) string

	hidden       []string // the present member's files that others have
	realPrefixes parallel.Memo[string, string]
}

// merge returns what a view of members holds, and warns of the files that it leaves out.
func (m Maker) merge(ctx context.Context, v config.View, members []Member) (*contents, error) {
	g := &merger{contents: newContents(), root: v.Root, linkType: v.LinkType, progress: m.Progress, seen: m.seen}
	g.add(&entry{place: ".", kind: folderKind})
	for i := range members {
		member := &members[i]
		g.members = append(g.members, member)
		g.hidden = nil
		if err := g.addTree(ctx, member, member.Prefix, member.Folder, nil); err != nil {
			return nil, err
		}
		if len(g.hidden) > 0 {
			example := g.byPlace[g.hidden[0]]
			m.Progress.Warnf("the view leaves out %d of the files of %s; %s, for one, comes from %s",
				len(g.hidden), member.Ref(), example.place, example.member.Ref())
		}
	}
	if v.LinkType == "copy" {
		return g.contents, g.standAlone()
	}
	return g.contents, g.servePython()
}

// addFolder reports false if a file is in the way.
func (g *merger) addFolder(member *Member, place string) bool {
	if there := g.byPlace[place]; there != nil {
		if there.kind != folderKind {
			g.hidden = append(g.hidden, place)
		}
		return there.kind == folderKind
	}
	if !g.addFolder(member, filepath.Dir(place)) {
		return false
	}
	g.add(&entry{place: place, kind: folderKind, member: member})
	return true
}

// addTree merges the folder source into place. within has the real folders that lead to it.
func (g *merger) addTree(ctx context.Context, member *Member, source, place string, within []string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if !g.addFolder(member, place) {
		return nil
	}
	items, err := os.ReadDir(source)
	if err != nil {
		return err
	}
	within = append(within, source)
	for _, item := range items {
		if source == member.Prefix && item.Name() == ".spack" { // Spack's notes are about the one package.
			continue
		}
		from := filepath.Join(source, item.Name())
		to := filepath.Join(place, item.Name())
		folder := linkedFolder(member, item, from, within)
		switch {
		case folder != "":
			if err := g.addTree(ctx, member, folder, to, within); err != nil {
				return err
			}
		case g.byPlace[to] != nil:
			if realPath(g.byPlace[to].source) != realPath(from) { // a virtual environment links to its interpreter
				g.hidden = append(g.hidden, to)
			}
		case g.linkType == "symlink" || !item.Type().IsRegular():
			g.add(&entry{place: to, kind: linkKind, source: from, member: member})
		default:
			g.add(&entry{place: to, kind: fileKind, source: from, member: member})
		}
	}
	return nil
}

// linkedFolder returns the folder that an item is, or "". A link such as lib64 -> lib counts as its target,
// so that it merges with another package's lib64, unless it would lead round in a circle.
func linkedFolder(member *Member, item fs.DirEntry, path string, within []string) string {
	if item.IsDir() {
		return path
	}
	if item.Type()&fs.ModeSymlink == 0 {
		return ""
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return ""
	}
	inside, ok := strings.CutPrefix(realPath(path), realPath(member.Prefix)+"/")
	if !ok {
		return ""
	}
	target := filepath.Join(member.Prefix, inside)
	for _, folder := range within {
		if isWithin(folder, target) {
			return ""
		}
	}
	return target
}
