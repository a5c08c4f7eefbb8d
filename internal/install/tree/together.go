package tree

import (
	"context"
	"errors"
	"strings"

	"rcache/buildcache"
	"rcache/spec"
	"rcache/verify"
)

// One hash can have builds from different inputs, as a lock from Spack or an earlier release allows.
// A package runs only with those builds of its dependencies that had the inputs it was built against.

// A build tells the builds of one hash apart.
type build struct {
	inputs  string
	archive verify.Digest
}

// builds are the builds that are side by side in a tree.
type builds struct {
	byHash map[string]build
	// unusual says that one of them may be from other inputs than those that its hash covers.
	unusual bool
}

// add takes a nil node for a package whose graph cannot be read.
func (b *builds) add(hash string, node *spec.Node, added build) {
	if b.byHash == nil {
		b.byHash = map[string]build{}
	}
	b.byHash[hash] = added
	if node == nil || added.inputs != "" && added.inputs != node.PackageHash {
		b.unusual = true
	}
}

func (b *builds) inputsOf(hash string) (string, verify.Digest) {
	return b.byHash[hash].inputs, b.byHash[hash].archive
}

// A blobFunc returns a package's decoded blob.
type blobFunc = func(buildcache.BlobRole) ([]byte, error)

// check fails with [buildcache.ErrOtherInputs] if a package cannot run with these builds.
func (b *builds) check(m *buildcache.Manifest, node *spec.Node, blob blobFunc) error {
	if !b.unusual && len(m.DependencyInputs) == 0 {
		return nil // which spares a walk through the graph of each package
	}
	return m.CheckBuiltWith(node, b.inputsOf, blob)
}

func (r *record) build() build { return build{inputs: r.InputDigest, archive: r.Archive} }

// build returns the build that the plan leaves in the item's place.
func (item *Item) build() build {
	if !item.Missing() {
		return item.found.build()
	}
	return build{inputs: item.InputDigest, archive: item.Blobs[buildcache.ArchiveBlob].Digest}
}

// changesInputs reports whether the plan brings other inputs than those that dependents may have been installed with.
func (item *Item) changesInputs() bool {
	if item.former == nil {
		return item.Missing() && item.Replace
	}
	return item.Missing() && item.former.InputDigest != item.InputDigest
}

// checkBuiltWith judges an installed package against the builds beside it.
func (r *record) checkBuiltWith(node *spec.Node, beside *builds) error {
	receipt, err := r.receipt()
	if err != nil {
		return err
	}
	return r.blame(beside.check(&receipt.Manifest, node, receipt.Blob))
}

// checkBuiltWith judges the build that the plan leaves in the item's place.
func (item *Item) checkBuiltWith(ctx context.Context, beside *builds) error {
	if item.Missing() {
		blob := func(role buildcache.BlobRole) ([]byte, error) { return item.Blob(ctx, role) }
		return beside.check(&item.Manifest, item.node, blob)
	}
	r := item.found
	if r.Revision != item.Revision || !r.isBuildOf(item.Entry) {
		return r.checkBuiltWith(item.node, beside)
	}
	// The entry's manifest is at hand, and says the same as the record's.
	receipt := buildcache.Receipt{Manifest: item.Manifest, Dir: r.dir}
	return r.blame(beside.check(&item.Manifest, item.node, receipt.Blob))
}

// buildsAfter returns the builds that the items and all that they need would have in the tree.
func (in *Installer) buildsAfter(ctx context.Context, items []*Item) (_ *builds, err error) {
	after := &builds{}
	nodes := make([]*spec.Node, len(items))
	for i, item := range items {
		if item.node == nil {
			if item.node, err = item.Node(ctx); err != nil {
				return nil, err
			}
		}
		nodes[i] = item.node
		after.add(item.Hash, item.node, item.build())
	}
	for _, node := range RunNodes(nodes) {
		if _, known := after.byHash[node.Hash]; known {
			continue
		}
		ref := buildcache.RefOf(node)
		if r := recordOf(in.rootOf(ref), ref); r != nil {
			after.add(node.Hash, node, r.build())
		}
	}
	return after, nil
}

// firstMixed returns the first item that would not run with the builds beside it, and why.
func (in *Installer) firstMixed(ctx context.Context, items []*Item) (*Item, error) {
	after, err := in.buildsAfter(ctx, items)
	if err != nil {
		return nil, err
	}
	for _, item := range items {
		err := item.checkBuiltWith(ctx, after)
		if errors.Is(err, buildcache.ErrOtherInputs) {
			return item, err
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// checkTogether fails if the plan would leave a package beside a build that it cannot run with.
func (in *Installer) checkTogether(ctx context.Context, items []*Item) error {
	if _, err := in.firstMixed(ctx, items); err != nil {
		return err
	}
	return in.checkDependents(items)
}

// keepTogether is checkTogether, but first tries to do without the later revisions that spoil a closure.
func (in *Installer) keepTogether(ctx context.Context, items []*Item) error {
	mixed, err := in.firstMixed(ctx, items)
	if mixed != nil && in.holdBack(ctx, items, mixed) {
		err = nil
	}
	if err == nil {
		err = in.checkDependents(items)
	}
	if !errors.Is(err, buildcache.ErrOtherInputs) {
		return err
	}
	if in.Force {
		in.Progress.Warn(err)
		return nil
	}
	return err
}

// holdBack keeps installed builds in place of the caches' until no item is mixed. If that
// cannot be done, it reports false and leaves the plan as it was.
func (in *Installer) holdBack(ctx context.Context, items []*Item, mixed *Item) bool {
	kept := map[*Item]*buildcache.Pull{}
	var err error
	for mixed != nil {
		optional := in.optionalBelow(mixed, items)
		for _, item := range optional {
			kept[item] = item.pull
			item.keep()
		}
		mixed, err = in.firstMixed(ctx, items)
		if len(optional) == 0 {
			break
		}
	}
	for _, item := range items {
		pull, isKept := kept[item]
		switch {
		case !isKept:
		case err != nil:
			item.pull = pull
			item.Replaced = true
		default:
			const message = "%s stays as it is installed, since revision %d in %s does not belong with the others"
			in.Progress.Notef(message, item.Ref, item.Revision, item.Cache)
		}
	}
	return err == nil
}

// optionalBelow lists the replacements in top's closure that could be left
// out: those from other inputs, or if there are none the rest.
func (in *Installer) optionalBelow(top *Item, items []*Item) []*Item {
	closure := RunNodes([]*spec.Node{top.node})
	var otherInputs, sameInputs []*Item
	for _, item := range missingOf(items) {
		switch {
		case in.Exact || item.cutShort || !isAmong(item.node, closure) || !in.mayStay(item.found, item):
		case item.changesInputs():
			otherInputs = append(otherInputs, item)
		default:
			sameInputs = append(sameInputs, item)
		}
	}
	if len(otherInputs) > 0 {
		return otherInputs
	}
	return sameInputs
}

// checkDependents fails if the plan would take from other installed packages a build that they need.
func (in *Installer) checkDependents(items []*Item) error {
	incoming := &builds{unusual: true}
	planned := map[string]bool{}
	for _, item := range items {
		planned[item.Hash] = true
		if item.changesInputs() {
			incoming.add(item.Hash, item.node, item.build())
		}
	}
	if len(incoming.byHash) == 0 || in.Exact || in.Placed != nil {
		return nil
	}
	names, err := recordNames(in.Root)
	if err != nil {
		return err
	}
	var broken []string
	for _, name := range names {
		r, err := readRecord(in.Root, name)
		if err != nil {
			return err
		}
		if r == nil || planned[r.Hash] {
			continue
		}
		node, err := r.graph()
		if err != nil {
			continue // a damaged package is judged when it is repaired
		}
		err = r.checkBuiltWith(node, incoming)
		if errors.Is(err, buildcache.ErrOtherInputs) {
			broken = append(broken, err.Error())
		}
	}
	if len(broken) > 0 {
		return dependentsError(broken)
	}
	return nil
}

// A dependentsError says, for each installed package, why a replacement would break it.
type dependentsError []string

func (e dependentsError) Error() string {
	return "a replacement would break installed packages, unless they are replaced with it or uninstalled:\n  " +
		strings.Join(e, "\n  ")
}

func (e dependentsError) Unwrap() error { return buildcache.ErrOtherInputs }
