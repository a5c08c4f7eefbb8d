package build

import (
	"fmt"
	"os"
	"slices"

	"rcache/internal/build/phases"
	"rcache/internal/disk"
	"rcache/internal/install/tree"
	"rcache/spec"
)

// This file keeps what builds leave on the disk from those who may not read a package.

// prepareRoot makes the folder below which the packages of a node's graph are built and installed for each other.
func (b *Builder) prepareRoot(node *spec.Node) error {
	root := b.Places.Root
	if err := os.MkdirAll(root, 0o777); err != nil {
		return err
	}
	_ = disk.DropDefaultACL(root) // it may be another user's, and few builds copy a dependency's files
	isRestricted := func(n *spec.Node) bool { return hasEntry(n) && b.readers(n.Name).Restricted() }
	if !slices.ContainsFunc(spec.PostOrder(spec.AllTypes, node), isRestricted) {
		return nil
	}
	// Modes on the files themselves would end up in each package that copies one.
	if err := os.Chmod(root, 0o700); err != nil {
		return fmt.Errorf("close the build root, as %s or a dependency has restricted readers: %w", node.Short(), err)
	}
	return nil
}

// createLog starts the log of a node's build, which may quote its source.
func (b *Builder) createLog(node *spec.Node) (*os.File, error) {
	readers := b.readers(node.Name)
	log, err := os.OpenFile(b.Places.Log(node), os.O_RDWR|os.O_CREATE|os.O_TRUNC, readers.FirstMode())
	if err != nil {
		return nil, err
	}
	if err := readers.Apply(log); err != nil {
		log.Close()
		return nil, fmt.Errorf("%s: %w", log.Name(), err)
	}
	return log, nil
}

// mayQuoteLog reports whether the lines of a node's log may go into reports, which any user of the site may see.
func (b *Builder) mayQuoteLog(node *spec.Node) bool {
	readers := b.readers(node.Name)
	return !readers.Restricted() || readers.Anywhere
}

// neededPaths lists what a job is sure to read outside its own folders.
func neededPaths(job *phases.Job, node *spec.Node, layout tree.Layout) []string {
	paths := append([]string{job.Licenses}, job.Repos...)
	for _, n := range spec.PostOrder(spec.AllTypes, node) {
		if n.External != nil {
			paths = append(paths, n.External.Prefix)
		} else if layout.Borrowed.Has(n) {
			paths = append(paths, job.Prefixes[n.Hash])
		}
	}
	return paths
}
