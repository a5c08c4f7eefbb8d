package spec

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

const oldestLockFormat = 4

// A Lock is the content of a spack.lock.
type Lock struct {
	Roots []Root
}

// A Root is a request and the node that answers it.
type Root struct {
	Spec *Spec
	Node *Node
}

type lockMetaJSON struct {
	FileType   string `json:"file-type"`
	LockFormat int    `json:"lockfile-version"`
	SpecFormat int    `json:"specfile-version"`
}

type lockJSON struct {
	Meta     lockMetaJSON        `json:"_meta"`
	Roots    []rootJSON          `json:"roots"`
	Nodes    map[string]nodeJSON `json:"concrete_specs"`
	Included map[string]lockJSON `json:"include_concrete,omitempty"`
}

type rootJSON struct {
	Hash string `json:"hash"`
	Spec string `json:"spec"`
}

// ParseLock reads a spack.lock of version 4 to 6. Nodes keep the hashes that it
// states, and the roots of environments that it includes follow its own.
func ParseLock(data []byte) (*Lock, error) {
	var header struct {
		Meta lockMetaJSON `json:"_meta"`
	}
	if err := decodeJSON(data, &header); err != nil {
		return nil, err
	}
	format := header.Meta.LockFormat
	if format < oldestLockFormat || format > lockFormat {
		return nil, fmt.Errorf("lock version %d is not supported, only %d to %d", format, oldestLockFormat, lockFormat)
	}
	var file lockJSON
	if err := decodeJSON(data, &file); err != nil {
		return nil, err
	}
	nodes := map[string]nodeJSON{}
	roots := file.collect(nodes)
	dialect := Current
	if format < lockFormat {
		dialect = Legacy
	}
	lock, graph := &Lock{}, newGraphReader(format-1, nodes)
	for _, root := range roots {
		s, err := dialect.Parse(root.Spec)
		if err != nil {
			return nil, err
		}
		n, err := graph.node(root.Hash)
		if err != nil {
			return nil, fmt.Errorf("root %s: %w", s, err)
		}
		lock.Roots = append(lock.Roots, Root{s, n})
	}
	return lock, nil
}

// collect gathers the nodes and returns the roots of a lock and of those that it includes.
func (file lockJSON) collect(nodes map[string]nodeJSON) []rootJSON {
	maps.Copy(nodes, file.Nodes)
	roots := file.Roots
	for _, path := range slices.Sorted(maps.Keys(file.Included)) {
		roots = append(roots, file.Included[path].collect(nodes)...)
	}
	return roots
}

// MarshalJSON writes a spack.lock of version 6.
func (l *Lock) MarshalJSON() ([]byte, error) {
	nodes, err := flatten(l.Nodes()...)
	if err != nil {
		return nil, err
	}
	file := lockJSON{
		Meta:  lockMetaJSON{"spack-lockfile", lockFormat, specFormat},
		Roots: []rootJSON{},
		Nodes: make(map[string]nodeJSON, len(nodes)),
	}
	for _, root := range l.Roots {
		file.Roots = append(file.Roots, rootJSON{root.Node.Hash, root.Spec.String()})
	}
	for _, node := range nodes {
		file.Nodes[node.Hash] = node
	}
	return json.Marshal(file)
}

// Nodes returns the node of each root.
func (l *Lock) Nodes() []*Node {
	nodes := make([]*Node, len(l.Roots))
	for i, root := range l.Roots {
		nodes[i] = root.Node
	}
	return nodes
}
