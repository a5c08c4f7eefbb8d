package build

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"rcache/buildcache"
	"rcache/internal/build/wrapper"
	"rcache/internal/disk"
	"rcache/internal/install/tree"
	"rcache/internal/workspace"
	"rcache/spec"
)

// This file chooses how long a root each package is built under.

const (
	// PaddedLength is the default length of the build root, and so the longest
	// root that most packages can be installed under.
	PaddedLength = 256

	// fortranLength is the default for a package whose Fortran code holds a prefix. It
	// leaves a variable of 128 characters room for the package's folder and a file in it.
	fortranLength = 80

	// leastPadding is what it takes to tell the pieces of a root from other data.
	leastPadding = 2 * len(tree.Filler)
)

// fortranLengthOf makes sure, unless the site has chosen, that what is built fits the builder's own tree.
func fortranLengthOf(w *workspace.Workspace) int {
	length := w.Config.Site.FortranPadding
	if length == 0 {
		length = max(fortranLength, len(w.Config.Root))
	}
	return max(length, len(w.Home.Build)+leastPadding)
}

// A shorterRootError says that a build must start again under a root of some length.
type shorterRootError struct{ length int }

func (e *shorterRootError) Error() string {
	return fmt.Sprintf("it needs a build root of %d characters", e.length)
}

// underFittingRoot calls try with a node's layout, and again with a shorter root for as long as it asks for one.
func (p Places) underFittingRoot(node *spec.Node, try func(tree.Layout) error) error {
	layout := p.Layout(node)
	for {
		err := try(layout)
		shorter, again := errors.AsType[*shorterRootError](err)
		if !again {
			return err
		}
		layout.Root = tree.Pad(p.Root, shorter.length)
		layout.Elsewhere = p.unpadded(node)
	}
}

// shorterRootFor returns a *shorterRootError if a dependency was built under less padding than a
// layout has, and otherwise nil. Its dependent could be installed under no longer root anyway.
func (p Places) shorterRootFor(dependency *buildcache.Entry, layout tree.Layout) error {
	isOwn := func(p buildcache.Prefix) bool { return p.Role == buildcache.OwnPrefix }
	own := slices.IndexFunc(dependency.Prefixes, isOwn)
	if own < 0 {
		return nil
	}
	root := filepath.Dir(dependency.Prefixes[own].Path)
	if !strings.Contains(root, tree.Filler) || len(tree.Pad(p.Root, len(root))) >= len(layout.Root) {
		return nil
	}
	return &shorterRootError{len(root)}
}

// paddingOf describes a layout to the compiler wrapper.
func paddingOf(layout tree.Layout) wrapper.Padding {
	if !strings.Contains(layout.Root, tree.Filler) {
		return wrapper.Padding{}
	}
	return wrapper.Padding{Root: layout.Root, Filler: tree.Filler, Short: len(layout.Root) < PaddedLength}
}

// alarmFile returns where the wrapper is to report that Fortran code holds a layout's root, or "" if
// that root is short enough.
func (p Places) alarmFile(layout tree.Layout, stageDir string) string {
	if len(layout.Root) <= p.FortranLength {
		return ""
	}
	return filepath.Join(stageDir, ".rcache-root-too-long")
}

// Trees returns the roots of the install trees that builds have made, with any padding.
func (p Places) Trees() (roots []string) {
	for length := len(p.Root); length <= max(p.PaddedLength, len(p.Root)); length++ {
		if root := tree.Pad(p.Root, length); disk.Exists(root) && tree.IsTree(root) {
			roots = append(roots, root)
		}
	}
	return slices.Compact(roots)
}
