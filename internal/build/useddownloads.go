package build

import (
	"context"
	"errors"
	"fmt"

	"rcache/buildcache"
	"rcache/internal/build/downloads"
	"rcache/internal/plan"
	"rcache/spec"
	"rcache/verify"
)

// This file counts recorded downloads among a build's inputs: an entry states them, and is outdated when they change.

var errOtherDownloads = errors.New("its recorded downloads have changed")

// statementOf adds what has reached a build through its dependencies to what it was answered itself.
func (p *provider) statementOf(node *spec.Node, used downloads.Used) []byte {
	used.Dependencies = map[string]verify.Digest{}
	for _, entry := range p.builder.found.entriesOf(plan.UsedToBuild(node)) {
		if blob, has := entry.Blobs[buildcache.DownloadsBlob]; has {
			used.Dependencies[entry.Hash] = blob.Digest
		}
	}
	return used.Encode()
}

func usedBy(ctx context.Context, entry *buildcache.Entry) (downloads.Used, error) {
	text, err := entry.Blob(ctx, buildcache.DownloadsBlob)
	if err != nil {
		return downloads.Used{}, err
	}
	return downloads.ParseUsed(text)
}

// checkUsed refuses an entry that a build of today would make from other downloads.
// The node's dependencies must have been looked up. For most entries it reads nothing.
func (p *provider) checkUsed(ctx context.Context, node *spec.Node, entry *buildcache.Entry) error {
	own, hasAny := entry.Blobs[buildcache.DownloadsBlob]
	if !hasAny {
		return nil
	}
	if built := node.BuildSpec(); built != nil {
		// A splice has the files of its build spec, and so that one's statement.
		return p.checkDependency(entry, built, own.Digest)
	}
	used, err := usedBy(ctx, entry)
	if err != nil {
		return err
	}
	for _, dep := range plan.UsedToBuild(node) {
		if digest, isStated := used.Dependencies[dep.Hash]; isStated {
			if err := p.checkDependency(entry, dep, digest); err != nil {
				return err
			}
		}
	}
	if len(used.Answers) == 0 {
		return nil
	}
	// A record that cannot be read says nothing against a signed entry. A build would report it.
	record, _ := p.Find(ctx, node.Name, node.Version.String(), p.builder.readers(node.Name))
	if url := used.ChangedIn(record); url != "" {
		return fmt.Errorf("%s: %w: the mirror has a later answer for %s", entry.Ref, errOtherDownloads, url)
	}
	return nil
}

func (p *provider) checkDependency(entry *buildcache.Entry, dep *spec.Node, stated verify.Digest) error {
	found := &p.builder.found
	atHand := found.entry(dep.Hash)
	isReplaced := atHand != nil && atHand.Blobs[buildcache.DownloadsBlob].Digest != stated
	willBeReplaced := atHand == nil && errors.Is(found.fault(dep.Hash), errOtherDownloads)
	if isReplaced || willBeReplaced {
		return fmt.Errorf("%s: %w, by way of %s", entry.Ref, errOtherDownloads, dep.Name)
	}
	return nil
}
