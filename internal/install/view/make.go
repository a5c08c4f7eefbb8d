package view

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"rcache/internal/config"
	"rcache/internal/disk"
	"rcache/internal/disk/lock"
	"rcache/internal/install/tree"
	"rcache/internal/progress"
	"rcache/verify"
)

// A Maker writes views.
type Maker struct {
	Root     string // of the install tree
	Access   tree.Access
	Progress *progress.Reporter

	// Partial says that the tree lacks some of the packages that the view is meant to hold.
	// The tree may then be the wrong one, or damaged, so the view drops only what is known to be gone.
	Partial bool
	// MayEmpty lets a view lose its last package. That is right after an uninstall, and otherwise a slip.
	MayEmpty bool
	// Seen, if set, turns a path into the one that the view's users will see, as in an image.
	Seen func(string) string
}

// unfinishedLink, among the versions, marks a change that has not ended. It names the version before that change.
const unfinishedLink = "unfinished"

// A change takes a view from one version to the next. Its maker holds the view's lock.
type change struct {
	Maker
	place
	members  []Member
	grant    tree.Grant
	lock     *lock.Lock
	contents *contents // of the next version

	found     map[string]*version // by name
	leftovers []string            // drafts, and the lists of versions that are gone
}

// Make points the view's root at a folder that holds members, and reports whether that changed it.
// The folder before stays for programs that run from it. What a user has added moves into the new one.
func (m Maker) Make(ctx context.Context, v config.View, members []Member) (changed bool, err error) {
	c := &change{Maker: m, place: placeOf(v.Root), members: members}
	if err := c.checkApartFrom(m.Root, members); err != nil {
		return false, err
	}
	wanted := fingerprint(v, members)
	current, err := c.current()
	if err != nil {
		return false, err
	}
	if c.shows(current, wanted) && !disk.Exists(c.path(unfinishedLink)) {
		return false, nil
	}
	c.grant, err = tree.Layout{Root: filepath.Dir(v.Root), Access: m.Access}.SharedGrant()
	if err != nil {
		return false, err
	}
	if err := c.takeLock(ctx); err != nil {
		return false, err
	}
	defer c.lock.Release()
	c.contents, err = m.merge(ctx, v, members)
	if changed := c.checkMembers(); changed != nil {
		return false, changed
	}
	if err != nil {
		return false, err
	}
	return c.run(ctx, wanted, v.LinkType)
}

// MakeFixed writes a view that never changes as a plain folder, which must be new.
func (m Maker) MakeFixed(ctx context.Context, v config.View, members []Member) (err error) {
	if disk.Exists(v.Root) {
		return errors.New("its folder is taken")
	}
	c := &change{Maker: m, members: members}
	if c.contents, err = m.merge(ctx, v, members); err != nil {
		return err
	}
	return c.fill(ctx, v.Root, v.LinkType)
}

func (m Maker) seen(path string) string {
	if m.Seen == nil {
		return path
	}
	return m.Seen(path)
}

// checkMembers fails with [tree.ErrChanged] if a member has gone, or been replaced, while its files were read.
func (c *change) checkMembers() error {
	for _, member := range c.members {
		if err := member.CheckUnchanged(); err != nil {
			return err
		}
	}
	return nil
}

// fingerprint names a view's content. A package that is installed again has a new time.
func fingerprint(v config.View, members []Member) string {
	text := []byte(v.LinkType)
	if v.LinkType == "copy" || slices.ContainsFunc(members, hasPython) {
		text = append(text, v.Root...) // some of its files name the view
	}
	for _, member := range members {
		text = fmt.Appendf(text, "\n%q %q %d", member.Prefix, member.Folder, member.Time.UnixNano())
	}
	return verify.Sum(text).Hex()[:16]
}

func (c *change) path(name string) string { return filepath.Join(c.versions, name) }

func (c *change) shows(current, fingerprint string) bool {
	return strings.HasPrefix(current, fingerprint) && disk.Resolves(c.root)
}

func (c *change) takeLock(ctx context.Context) (err error) {
	if err := c.grant.MakeFolder(c.path("locks")); err != nil {
		return err
	}
	c.lock, err = lock.Acquire(ctx, filepath.Join(c.path("locks"), "view"), func() {
		c.Progress.Printf("waiting for another rcache that is changing %s", c.root)
	})
	return err
}

// run learns all that is there, and refuses if it must, before it changes anything.
func (c *change) run(ctx context.Context, wanted, linkType string) (changed bool, err error) {
	current, err := c.current()
	if err != nil {
		return false, err
	}
	if err := c.surveyVersions(ctx); err != nil {
		return false, err
	}
	if c.shows(current, wanted) {
		previous, err := os.Readlink(c.path(unfinishedLink))
		if errors.Is(err, fs.ErrNotExist) { // Another rcache has just made the same change.
			return false, nil
		}
		if err != nil {
			return false, err
		}
		return false, c.finish(ctx, current, previous)
	}
	if err := c.checkLeaving(c.found[current]); err != nil {
		return false, err
	}
	if current == "" {
		current = "none"
	}
	if err := disk.Symlink(current, c.path(unfinishedLink)); err != nil {
		return false, err
	}
	next, err := c.provide(ctx, wanted, linkType)
	if err != nil {
		return false, err
	}
	if err := c.lock.Check(); err != nil {
		return false, err
	}
	_ = syscall.Rmdir(c.root) // The root may be an empty folder, which a link cannot replace.
	if err := disk.Symlink(filepath.Join(filepath.Base(c.versions), next), c.root); err != nil {
		return false, err
	}
	return true, c.finish(ctx, next, current)
}

// surveyVersions passes over the names that rcache does not give.
func (c *change) surveyVersions(ctx context.Context) error {
	versionName := regexp.MustCompile(`^[0-9a-f]{16}(-\d+)?$`)
	items, err := os.ReadDir(c.versions)
	if err != nil {
		return err
	}
	c.found = map[string]*version{}
	for _, item := range items { // A version sorts before its list.
		name, isList := strings.CutSuffix(item.Name(), contentsSuffix)
		switch {
		case disk.IsDraft(item.Name()):
			c.leftovers = append(c.leftovers, item.Name())
		case !versionName.MatchString(name):
		case isList && c.found[name] == nil:
			c.leftovers = append(c.leftovers, item.Name())
		case !isList && item.IsDir():
			c.found[name], err = survey(ctx, c.path(name), c.contents)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// checkLeaving refuses to leave the version that users see, if there is one, where they would lose by it.
func (c *change) checkLeaving(shown *version) error {
	if shown == nil {
		return nil
	}
	if c.Partial {
		if err := shown.checkKnownTo(c.Root); err != nil {
			return err
		}
	}
	if !c.MayEmpty && c.contents.isEmpty() && !shown.isEmpty() {
		return errors.New("it would hold no package, so it stays as it is; if that is meant, remove its link")
	}
	if shown.unsure {
		return nil
	}
	clashes := slices.DeleteFunc(slices.Concat(shown.edited, shown.added), func(place string) bool {
		return !c.contents.occupies(place)
	})
	if len(clashes) > 0 {
		return fmt.Errorf("the change would replace %s, which rcache did not write; move that away, "+
			"or remove the link %s to leave it behind in %s", someOf(c.root, clashes), c.root, shown.dir)
	}
	return nil
}

// checkKnownTo fails unless the tree at root can say, of each package in the version, whether it is gone.
func (v *version) checkKnownTo(root string) error {
	last := ""
	for _, e := range v.written.entries {
		if e.kind == folderKind || e.kind == ownLinkKind || last != "" && isWithin(e.source, last) {
			continue
		}
		prefix := e.source
		for !tree.SamePlace(filepath.Dir(prefix), root) {
			if prefix == filepath.Dir(prefix) {
				return fmt.Errorf("it was made from another tree than %s, which lacks some of its packages; "+
					"name that tree with --root", root)
			}
			prefix = filepath.Dir(prefix)
		}
		if _, err := tree.IsGone(prefix); err != nil {
			return err
		}
		last = prefix
	}
	return nil
}

// someOf names the first of some places in a folder, and counts the others.
func someOf(dir string, places []string) string {
	first := filepath.Join(dir, places[0])
	if len(places) == 1 {
		return first
	}
	return fmt.Sprintf("%s and %d more", first, len(places)-1)
}

// provide returns the name of a version that holds the contents. A new one appears whole, after its list.
func (c *change) provide(ctx context.Context, fingerprint, linkType string) (string, error) {
	name := fingerprint
	for number := 2; disk.Exists(c.path(name)); number++ {
		if earlier := c.found[name]; earlier != nil && earlier.isWhole(c.contents) {
			return name, nil
		}
		name = fmt.Sprintf("%s-%d", fingerprint, number)
	}
	draft := disk.DraftOf(c.path(name))
	defer func() { _ = tree.RemoveTree(draft) }() // The next change tries again.
	err := c.fill(ctx, draft, linkType)
	if slices.ContainsFunc(c.contents.entries, func(e *entry) bool { return e.kind == fileKind }) {
		if changed := c.checkMembers(); changed != nil { // Making links reads nothing of the members.
			return "", changed
		}
	}
	if err != nil {
		return "", err
	}
	list := name + contentsSuffix
	c.leftovers = slices.DeleteFunc(c.leftovers, func(leftover string) bool { return leftover == list })
	if err := c.grant.WriteFile(c.path(list), c.contents.encode()); err != nil {
		return "", err
	}
	return name, os.Rename(draft, c.path(name))
}

// finish moves the users' files into the version that is now shown, and removes all others but the previous one.
// The view is right by then, so what fails is a warning, and the next command tries again.
func (c *change) finish(ctx context.Context, shown, previous string) error {
	if err := c.lock.Check(); err != nil {
		return err
	}
	var failures []error
	for _, name := range slices.Sorted(maps.Keys(c.found)) {
		if name != shown {
			failures = append(failures, c.retire(ctx, c.found[name], c.path(shown), name == previous))
		}
	}
	for _, name := range c.leftovers {
		failures = append(failures, tree.RemoveTree(c.path(name)))
	}
	if err := errors.Join(failures...); err != nil {
		c.Progress.Warnf("an earlier version of the view %s is not cleared away: %v", c.root, err)
		return ctx.Err()
	}
	return os.Remove(c.path(unfinishedLink))
}

// retire carries over what users have added to a version, and unless it is to be kept, removes the rest.
func (c *change) retire(ctx context.Context, old *version, shownDir string, keep bool) error {
	staying := slices.Clone(old.edited)
	for _, place := range old.added {
		target := filepath.Join(shownDir, place)
		if old.unsure || c.contents.occupies(place) || disk.Exists(target) {
			staying = append(staying, place)
			continue
		}
		if err := c.grant.MakeFolder(filepath.Dir(target)); err != nil {
			return err
		}
		if err := os.Rename(filepath.Join(old.dir, place), target); err != nil {
			return err
		}
	}
	if len(staying) > 0 && (!keep || !old.unsure) {
		c.Progress.Warnf("rcache cannot tell that it wrote %s, so that stays there, outside the view, "+
			"until you remove it", someOf(old.dir, staying))
	}
	if !keep {
		return old.remove(ctx)
	}
	for _, place := range slices.Backward(old.folders) {
		if !old.written.hasFolder(place) {
			_ = syscall.Rmdir(filepath.Join(old.dir, place)) // This is a user's folder that was merged, if it is empty.
		}
	}
	return nil
}
