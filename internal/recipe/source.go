package recipe

import (
	"rcache/fetch"
	"rcache/spec"
)

// SourceFor says where the code of a node comes from.
func (r *Recipe) SourceFor(n *spec.Node) (fetch.Source, error) {
	if r.NodeSource == nil {
		return r.Source(n.Version)
	}
	return r.NodeSource(n)
}
