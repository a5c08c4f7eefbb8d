package tree

import (
	"slices"
	"strings"
	"testing"

	"rcache/buildcache"
	"rcache/spec"
)

func FuzzWorkIsOwnedByALockOfTheTree(f *testing.F) {
	f.Add("work-ABCDEFGH2345")
	f.Add("work-ABCDEFGH2345+ZYXWVUTS7654")
	f.Add("zlib-1.3-abcd2345+old")
	f.Add("+removed")
	f.Add("work-notes")
	f.Add("../a-1-abcd2345+b")
	f.Fuzz(func(t *testing.T, name string) {
		if isWorkName(name) && (ownerOf(name) != name || IsPackageFolder(name)) {
			t.Error("a work is taken for something else")
		}
		owner := ownerOf(name)
		if owner == "" {
			return
		}
		if !isLockName(owner) || strings.Contains(owner, "/") {
			t.Errorf("its lock is %q", owner)
		}
		// A sweep renames what it deletes. If it is killed, the next one must find that.
		trash := owner + ownerMark + "ABCDEFGH2345"
		if got := ownerOf(trash); got != owner {
			t.Errorf("%q belongs to %q", trash, got)
		}
	})
}

func FuzzHeldPackagesComeBackFromTheirList(f *testing.F) {
	f.Add("zlib", "1.3.1")
	f.Add("work", "develop")
	f.Add(".two words\nand+a/line\u00a0", "git.feature/x=2.0")
	f.Fuzz(func(t *testing.T, name, versionText string) {
		version, err := spec.ParseVersion(versionText)
		if err != nil || name == "" {
			t.Skip("no package is called so")
		}
		ref := buildcache.Ref{Name: name, Version: version, Hash: strings.Repeat("abcd2345", 4)}
		folder := ref.Folder()
		if !IsPackageFolder(folder) || isWorkName(folder) {
			t.Errorf("%q is not taken for a package's folder", folder)
		}
		folders := []string{folder, "other-1-abcd2345", folder}
		if got := parseHeld(formatList(folders)); !slices.Equal(got, folders) {
			t.Errorf("%q comes back as %q", folders, got)
		}
	})
}
