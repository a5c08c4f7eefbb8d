package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"rcache/buildcache"
	"rcache/internal/build/stage"
	"rcache/internal/install/tree"
	"rcache/spec"
)

// Ready sets a stage up for a build by hand, as far as it can without building:
// it installs the dependencies, and unpacks the source unless it is there.
func (b *Builder) Ready(ctx context.Context, node *spec.Node, layout tree.Layout, stageDir string) error {
	return errors.Join(b.readyDependencies(ctx, node, layout), b.readySource(ctx, node, stageDir))
}

func (b *Builder) readyDependencies(ctx context.Context, node *spec.Node, layout tree.Layout) error {
	needed := UsedToBuild(node)
	b.entries, b.faults = map[string]*buildcache.Entry{}, map[string]error{}
	if err := b.lookUp(ctx, needed); err != nil {
		return err
	}
	if i := slices.IndexFunc(needed, b.lacks); i >= 0 {
		return fmt.Errorf("no dependency is installed, as %s is not built yet", needed[i].Short())
	}
	return b.installDependencies(ctx, node, layout)
}

func (b *Builder) readySource(ctx context.Context, node *spec.Node, stageDir string) error {
	if _, err := os.Stat(filepath.Join(stageDir, stage.SourceDir)); err == nil {
		return nil
	}
	return cmp.Or(os.MkdirAll(stageDir, 0o777), b.Stager.Prepare(ctx, stageDir, node, b.Lock.Nodes()...))
}

// UsedToBuild lists a node's direct dependencies and all that those need to run.
func UsedToBuild(node *spec.Node) []*spec.Node {
	return spec.PostOrder(spec.Link|spec.Run, node.Direct(spec.AllTypes)...)
}
