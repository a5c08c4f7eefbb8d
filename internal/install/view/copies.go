package view

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"rcache/buildcache"
)

// This file makes a view of copies stand alone: its files and links name the view, and not the tree.

// standAlone changes the entries of a view of copies. Members keep naming the packages that the view lacks.
func (g *merger) standAlone() error {
	for _, e := range g.entries {
		if e.kind == linkKind {
			g.relink(e)
		}
	}
	return g.rewriteFiles(g.members, func(*entry) bool { return true })
}

// relink leads a link to the view's copy of its target. If another package's file hides that, it becomes a copy itself.
func (g *merger) relink(e *entry) {
	target, err := filepath.EvalSymlinks(e.source)
	if err != nil {
		target, _ = os.Readlink(e.source) // it leads nowhere, here as there
		e.kind = ownLinkKind
		e.source = target
		return
	}
	owner, inside := g.ownerOf(target)
	if owner == nil {
		e.kind = ownLinkKind
		e.source = target
		return
	}
	source := filepath.Join(owner.Prefix, inside)
	there := g.byPlace[filepath.Join(owner.Folder, inside)]
	switch {
	case there != nil && there != e && (there.kind == folderKind || there.kind == fileKind && there.source == source):
		e.kind = ownLinkKind
		e.source, _ = filepath.Rel(filepath.Dir(e.place), there.place) // both are relative to the root
	case isPlainFile(source):
		e.kind = fileKind
		e.source = source
		e.member = owner
	}
}

// ownerOf returns the member that has a real path, or nil, and that path below its prefix.
func (g *merger) ownerOf(path string) (*Member, string) {
	for _, member := range g.members {
		prefix := g.realPrefixes.Get(member.Prefix, realPath)
		if isWithin(path, prefix) {
			return member, "." + strings.TrimPrefix(path, prefix)
		}
	}
	return nil, ""
}

// rewriteFiles has the chosen entries name the view, where their files name the prefixes of some members.
func (g *merger) rewriteFiles(moved []*Member, isChosen func(*entry) bool) error {
	places := map[string]string{}
	for _, member := range moved {
		places[g.seen(member.Prefix)] = g.seen(filepath.Join(g.root, member.Folder))
	}
	rewrites := map[*Member]map[string]buildcache.Rewrite{}
	for _, e := range g.entries {
		if e.kind == folderKind || e.kind == ownLinkKind || !isChosen(e) {
			continue
		}
		if _, isKnown := rewrites[e.member]; !isKnown {
			var err error
			if rewrites[e.member], err = g.rewritesOf(e.member, places); err != nil {
				return err
			}
		}
		e.rewrite = rewrites[e.member][strings.TrimPrefix(e.source, e.member.Prefix+"/")]
		if e.rewrite != nil {
			e.kind = fileKind
		}
	}
	return nil
}

func (g *merger) rewritesOf(member *Member, places map[string]string) (map[string]buildcache.Rewrite, error) {
	if !member.HasRecord() {
		return nil, nil // only Spack knows where its files name a prefix
	}
	receipt, err := member.Receipt()
	if err != nil {
		return nil, err
	}
	targets := slices.Clone(receipt.Targets)
	for i, target := range targets {
		if place, isMoved := places[target]; isMoved {
			targets[i] = place
		}
	}
	if slices.Equal(targets, receipt.Targets) {
		return nil, nil
	}
	rewrites, err := receipt.Rewrites(member.Prefix, targets)
	if misfit, ok := errors.AsType[*buildcache.FitError](err); ok {
		g.progress.Warnf("the view's files of %s still need the tree, as its path is %d characters too long for %s",
			member.Ref(), misfit.Excess, misfit.Place)
		return nil, nil
	}
	return rewrites, err
}
