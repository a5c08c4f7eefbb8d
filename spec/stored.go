package spec

import (
	"fmt"
	"maps"
	"slices"
	"sync"
)

// A storedNode is a node as a file has it, with hashes in place of the nodes that it refers to.
type storedNode struct {
	alone     Node // without those
	deps      []storedDep
	buildSpec string
	err       error // counts only if the graph reaches the node
}

type storedDep struct {
	Dep
	hash string
}

func (in *nodeJSON) toStored(hash string, format int) *storedNode {
	n, err := in.toNode(hash, format)
	if err != nil {
		return &storedNode{alone: Node{Hash: hash}, err: fmt.Errorf("node %q: %w", in.Name, err)}
	}
	stored := &storedNode{alone: *n}
	for _, d := range in.Deps {
		dep := storedDep{Dep{Virtuals: sortedSet(d.Parameters.Virtuals)}, d.Hash}
		if dep.Types, err = ParseDepTypes(slices.Concat(d.Types, d.Parameters.Types)...); err != nil {
			stored.err = fmt.Errorf("node %q: %w", in.Name, err)
		}
		stored.deps = append(stored.deps, dep)
	}
	if in.BuildSpec != nil {
		stored.buildSpec = in.BuildSpec.Hash
		if stored.buildSpec == "" {
			stored.err = fmt.Errorf("node %q: its build_spec has no hash", in.Name)
		}
	}
	return stored
}

// newNode returns a copy for one graph, with no dependencies yet. What lies within its fields stays shared.
func (s *storedNode) newNode() *Node {
	n := s.alone
	n.Variants = slices.Clone(n.Variants)
	n.Flags = slices.Clone(n.Flags)
	n.Patches = slices.Clone(n.Patches)
	n.ResourceCommits = maps.Clone(n.ResourceCommits)
	if n.External != nil {
		n.External = new(*n.External)
	}
	return &n
}

// known has the nodes that were read lately, by their text. Each entry of a cache or a tree stores its
// whole graph, so a command that reads many of them meets the text of a low library in every one.
var known struct {
	sync.RWMutex
	nodes [specFormat + 1]map[string]*storedNode // by format
	bytes int
}

// mostKnownBytes is more text than the largest environments have, and bounds the memory of a server.
const mostKnownBytes = 8 << 20

// readStoredNode decodes one node of a spec file.
func readStoredNode(text []byte, format int) (*storedNode, error) {
	known.RLock()
	stored := known.nodes[format][string(text)]
	known.RUnlock()
	if stored != nil {
		return stored, nil
	}
	var in nodeJSON
	if err := decodeJSON(text, &in); err != nil {
		return nil, err
	}
	stored = in.toStored(in.Hash, format)
	remember(string(text), format, stored)
	return stored, nil
}

func remember(text string, format int, stored *storedNode) {
	if len(text) > mostKnownBytes {
		return
	}
	known.Lock()
	defer known.Unlock()
	if known.bytes+len(text) > mostKnownBytes {
		clear(known.nodes[:])
		known.bytes = 0
	}
	if known.nodes[format] == nil {
		known.nodes[format] = map[string]*storedNode{}
	}
	known.nodes[format][text] = stored
	known.bytes += len(text)
}
