package bundle

import (
	"context"

	"rcache/buildcache"
	"rcache/buildcache/maintain"
	"rcache/internal/config"
	"rcache/internal/host"
	"rcache/internal/install/tree"
	"rcache/internal/plan"
	"rcache/internal/workspace"
	"rcache/spec"
	"rcache/spec/target"
	"rcache/verify"
)

// DescribeSite returns what another machine needs to resolve and to pack bundles for this one.
func DescribeSite(ctx context.Context, w *workspace.Workspace) (config.MachineFile, error) {
	options, err := plan.Machine(ctx, w)
	if err != nil {
		return config.MachineFile{}, err
	}
	installed, err := tree.Find(w.Config.Root, &spec.Spec{})
	if err != nil {
		return config.MachineFile{}, err
	}
	m := config.Machine{
		Arch:      options.Arch,
		CPU:       target.Host().Name,
		Libc:      options.Libc,
		Tools:     host.CommonTools(ctx),
		Symbols:   host.LibcSymbols(),
		Manifests: map[string]verify.Digest{},
		Archives:  map[string]verify.Digest{},
	}
	if options.FallbackCompilers != nil {
		m.Compilers = options.FallbackCompilers()
	}
	for _, p := range installed {
		m.Installed = append(m.Installed, p.Node)
		pointer, _ := p.Pointer() // one that is lost matches no entry
		m.Manifests[p.Node.Hash] = verify.Sum((&buildcache.Entry{Pointer: pointer}).Payload())
		if manifest, err := buildcache.ClaimedManifest(pointer); err == nil && !manifest.IsForeign() {
			m.Archives[p.Node.Hash] = manifest.Blobs[buildcache.ArchiveBlob].Digest
		}
	}
	m.Cached = cachedInputs(ctx, w, m.Installed)
	return w.Config.Describe(m, options.Packages), ctx.Err()
}

// cachedInputs returns, by hash, the input digest of each node of some graphs that a build would find cached.
// A cache that cannot be read only makes the next bundle larger.
func cachedInputs(ctx context.Context, w *workspace.Workspace, roots []*spec.Node) map[string]string {
	caches, err := w.Caches()
	if err != nil {
		return nil
	}
	digests := map[string]string{}
	for _, e := range readableEntries(ctx, caches, maintain.Selection{Nodes: spec.PostOrder(spec.AllTypes, roots...)}) {
		if e.Withdrawn == "" && e.InputDigest != "" {
			digests[e.Hash] = e.InputDigest
		}
	}
	return digests
}
