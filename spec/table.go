package spec

import (
	"fmt"
	"maps"

	json "github.com/go-json-experiment/json/v1"
)

// A Table links nodes that are stored one by one and name each other by hash,
// as in Spack's database. It decodes a node when it is first needed, so a
// faulty one spoils only its dependents. It is not safe for concurrent use.
type Table struct {
	format int
	stored func(hash string) json.RawMessage
	graph  *graphReader
}

// NewTable returns a table of nodes in a spec format from 3 to 5. stored gives nil for an unknown hash.
func NewTable(format int, stored func(hash string) json.RawMessage) *Table {
	return &Table{format, stored, newGraphReader(map[string]*storedNode{})}
}

// Node returns the graph under a hash.
func (t *Table) Node(hash string) (*Node, error) {
	if err := t.decode(hash); err != nil {
		return nil, err
	}
	n, err := t.graph.node(hash)
	if err != nil {
		maps.DeleteFunc(t.graph.read, func(_ string, n *Node) bool { return n == nil })
	}
	return n, err
}

func (t *Table) decode(hash string) error {
	data := t.stored(hash)
	if _, done := t.graph.stored[hash]; done || data == nil {
		return nil
	}
	var in nodeJSON
	if err := decodeJSON(data, &in); err != nil {
		return fmt.Errorf("node %s: %w", hash, err)
	}
	// A database need not hold what a spliced node was built as.
	if in.BuildSpec != nil && t.stored(in.BuildSpec.Hash) == nil {
		in.BuildSpec = nil
	}
	t.graph.stored[hash] = in.toStored(hash, t.format)
	for _, d := range in.Deps {
		if err := t.decode(d.Hash); err != nil {
			return err
		}
	}
	if in.BuildSpec != nil {
		return t.decode(in.BuildSpec.Hash)
	}
	return nil
}

// MarshalNode writes n without its graph, as a [Table] of that spec format reads
// it. Format 4 holds only the nodes that Spack 0.x made.
func (n *Node) MarshalNode(format int) (json.RawMessage, error) {
	out := n.toJSON()
	if format == specFormat {
		return json.Marshal(out)
	}
	compiler := n.heritage.compiler
	if format != specFormat-1 || compiler == nil {
		return nil, fmt.Errorf("%s cannot be written in spec format %d", n.Short(), format)
	}
	version, _ := compiler.Versions.Single()
	out.Compiler = &compilerJSON{n.LegacyCompilerName(), version.String()}
	return json.Marshal(struct {
		nodeJSON
		Hidden *annotationsJSON `json:"annotations,omitempty"`
	}{nodeJSON: out})
}

// LegacyCompilerName returns what Spack 0.x calls the [Node.LegacyCompiler], such as clang for llvm, or "".
func (n *Node) LegacyCompilerName() string {
	if n.heritage.compiler == nil {
		return ""
	}
	return legacyCompilerName(n.heritage.compiler.Name)
}
