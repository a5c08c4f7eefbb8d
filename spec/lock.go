package spec

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	json "github.com/go-json-experiment/json/v1"
)

const (
	oldestLockFormat = 4
	// groupedLockFormat differs from lockFormat only in naming the group of each root.
	groupedLockFormat = 7
)

// DefaultGroup is what files call the group of the roots whose Group is "".
const DefaultGroup = "default"

// A Lock is the content of a spack.lock.
type Lock struct {
	Roots []Root
	// PackageInputs says, for a package hash that rcache computed, what went into
	// it: a digest or a short text under each label. Spack passes over it.
	PackageInputs map[string]map[string]string
}

// A Root is a request and the node that answers it.
type Root struct {
	Spec  *Spec
	Node  *Node
	From  string // the environment that include_concrete took it from, or "" for the lock's own
	Group string // the group of specs that it was resolved with, or ""
}

type lockMetaJSON struct {
	FileType   string `json:"file-type"`
	LockFormat int    `json:"lockfile-version"`
	SpecFormat int    `json:"specfile-version"`
}

type lockJSON struct {
	Meta     lockMetaJSON        `json:"_meta,omitzero"`
	Roots    []rootJSON          `json:"roots"`
	Nodes    map[string]nodeJSON `json:"concrete_specs"`
	Included map[string]lockJSON `json:"include_concrete,omitempty"`

	Inputs map[string]map[string]string `json:"package_inputs,omitempty"`
}

type rootJSON struct {
	Hash  string `json:"hash"`
	Spec  string `json:"spec"`
	Group string `json:"group,omitempty"`
	from  string
}

// ParseLock reads a spack.lock of version 4 to 7. Nodes keep the hashes that it
// states, and the roots of environments that it includes follow its own.
func ParseLock(data []byte) (*Lock, error) {
	var header struct {
		Meta lockMetaJSON `json:"_meta"`
	}
	if err := decodeJSON(data, &header); err != nil {
		return nil, err
	}
	format := header.Meta.LockFormat
	if format < oldestLockFormat || format > groupedLockFormat {
		return nil, fmt.Errorf("lock version %d is not supported, only %d to %d",
			format, oldestLockFormat, groupedLockFormat)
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
	lock := &Lock{PackageInputs: file.Inputs}
	stored := make(map[string]*storedNode, len(nodes))
	for hash, node := range nodes {
		stored[hash] = node.toStored(hash, min(format, lockFormat)-1)
	}
	graph := newGraphReader(stored)
	for _, root := range roots {
		s, err := dialect.Parse(root.Spec)
		if err != nil {
			return nil, err
		}
		n, err := graph.node(root.Hash)
		if err != nil {
			return nil, fmt.Errorf("root %s: %w", s, err)
		}
		if root.Group == DefaultGroup {
			root.Group = ""
		}
		lock.Roots = append(lock.Roots, Root{s, n, root.from, root.Group})
	}
	return lock, nil
}

// collect gathers the nodes and returns the roots of a lock and of those that it includes.
func (file lockJSON) collect(nodes map[string]nodeJSON) []rootJSON {
	maps.Copy(nodes, file.Nodes)
	roots := file.Roots
	for _, path := range slices.Sorted(maps.Keys(file.Included)) {
		for _, root := range file.Included[path].collect(nodes) {
			root.from = path
			roots = append(roots, root)
		}
	}
	return roots
}

// MarshalJSON writes a spack.lock of version 6, or of version 7 if a root is in a group.
func (l *Lock) MarshalJSON() ([]byte, error) {
	format := lockFormat
	ungrouped := ""
	if slices.ContainsFunc(l.Roots, func(root Root) bool { return root.Group != "" }) {
		format = groupedLockFormat
		ungrouped = DefaultGroup
	}
	parts := map[string]lockJSON{"": {Roots: []rootJSON{}, Nodes: map[string]nodeJSON{}}}
	seen := map[string]map[string]bool{}
	for _, root := range l.Roots {
		part := parts[root.From]
		if seen[root.From] == nil {
			seen[root.From] = map[string]bool{}
			part.Nodes = map[string]nodeJSON{}
		}
		err := root.Node.flatten(seen[root.From], func(node nodeJSON) { part.Nodes[node.Hash] = node })
		if err != nil {
			return nil, err
		}
		entry := rootJSON{Hash: root.Node.Hash, Spec: root.Spec.Qualified(), Group: cmp.Or(root.Group, ungrouped)}
		part.Roots = append(part.Roots, entry)
		parts[root.From] = part
	}
	file := parts[""]
	delete(parts, "")
	file.Meta = lockMetaJSON{"spack-lockfile", format, specFormat}
	file.Included = parts
	file.Inputs = l.PackageInputs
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
