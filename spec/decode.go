package spec

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	json "github.com/go-json-experiment/json/v1"
)

const (
	oldestSpecFormat = 3
	byteOrderMark    = "\ufeff"
)

// UnmarshalJSON reads a spec.json of version 3 to 5. Nodes keep the hashes that it states.
// They share values, such as those of a variant, with nodes that were read before: replace one, and do not edit it.
func (n *Node) UnmarshalJSON(data []byte) error {
	var file specFileJSON[json.RawMessage]
	data = bytes.TrimPrefix(data, []byte(byteOrderMark))
	if err := json.Unmarshal(data, &file); err != nil {
		return describeJSONError(data, err)
	}
	format := file.Spec.Meta.Version
	nodes := file.Spec.Nodes
	if format < oldestSpecFormat || format > specFormat {
		return fmt.Errorf("spec format %d is not supported, only %d to %d", format, oldestSpecFormat, specFormat)
	}
	if len(nodes) == 0 {
		return errors.New("the spec has no nodes")
	}
	byHash := make(map[string]*storedNode, len(nodes))
	var rootHash string
	for i, text := range nodes {
		stored, err := readStoredNode(text, format)
		if err != nil {
			return fmt.Errorf("node %d: %w", i+1, err)
		}
		byHash[stored.alone.Hash] = stored
		if i == 0 {
			rootHash = stored.alone.Hash
		}
	}
	root, err := newGraphReader(byHash).node(rootHash)
	if err == nil {
		*n = *root
	}
	return err
}

// decodeJSON keeps numbers as they are spelled, since they enter hashes.
func decodeJSON(data []byte, value any) error {
	data = bytes.TrimPrefix(data, []byte(byteOrderMark))
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(value); err != nil {
		return describeJSONError(data, err)
	}
	if decoder.More() {
		return errors.New("invalid JSON: text follows the end")
	}
	return nil
}

func describeJSONError(data []byte, err error) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("invalid JSON on line %d: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok { // Its own text names Go types.
		return fmt.Errorf("%s cannot be a JSON %s", cmp.Or(wrong.Field, "the whole"), wrong.Value)
	}
	return fmt.Errorf("invalid JSON: %w", err)
}

// A graphReader links nodes that refer to each other by hash.
type graphReader struct {
	stored map[string]*storedNode
	read   map[string]*Node // nil while a node's dependencies are being read
}

func newGraphReader(stored map[string]*storedNode) *graphReader {
	return &graphReader{stored, make(map[string]*Node, len(stored))}
}

func (r *graphReader) node(hash string) (_ *Node, err error) {
	stored, ok := r.stored[hash]
	if !ok {
		return nil, fmt.Errorf("no node has the hash %q", hash)
	}
	if stored.err != nil {
		return nil, stored.err
	}
	if n, ok := r.read[hash]; n != nil {
		return n, nil
	} else if ok {
		return nil, fmt.Errorf("%s depends on itself", stored.alone.Name)
	}
	r.read[hash] = nil
	n := stored.newNode()
	for _, dep := range stored.deps {
		if dep.Node, err = r.node(dep.hash); err != nil {
			return nil, err
		}
		n.Deps = append(n.Deps, dep.Dep)
	}
	if stored.buildSpec != "" {
		if n.heritage.buildSpec, err = r.node(stored.buildSpec); err != nil {
			return nil, err
		}
	}
	r.read[hash] = n
	return n, nil
}

func (in *nodeJSON) toNode(hash string, format int) (*Node, error) {
	n := &Node{
		Name: in.Name, Namespace: in.Namespace, Version: in.Version,
		Arch:    Arch{Platform: in.Arch.Platform, OS: in.Arch.OS},
		Patches: in.Patches, External: in.External.toExternal(), PackageHash: in.PackageHash, Hash: hash,
	}
	if in.Version.IsZero() || in.Concrete != nil && !*in.Concrete {
		return nil, errors.New("it is not concrete")
	}
	if err := n.readTarget(in.Arch.Target); err != nil {
		return nil, err
	}
	if err := n.readParameters(in.Parameters); err != nil {
		return nil, err
	}
	if err := n.readAnnotations(in, format); err != nil {
		return nil, err
	}
	if err := n.checkNames(); err != nil {
		return nil, err
	}
	return n, nil
}

// IsName reports whether text can be a node's name, platform, OS or target.
func IsName(text string) bool {
	return text != "" && text[0] != '.' && skip(text, 0, isNameByte) == len(text)
}

// checkNames refuses what would be unsafe in the paths that are made from a node.
func (n *Node) checkNames() error {
	if len(n.Hash) != 32 || skip(n.Hash, 0, isWordByte) != 32 {
		return fmt.Errorf("%q is not a DAG hash", n.Hash)
	}
	for _, name := range []string{n.Name, n.Arch.Platform, n.Arch.OS, n.Arch.Target} {
		if name != "" && !IsName(name) {
			return fmt.Errorf("%q is not a valid name", name)
		}
	}
	if n.Name == "" {
		return errors.New("it has no name")
	}
	return nil
}

func (n *Node) readTarget(data json.RawMessage) error {
	if json.Unmarshal(data, &n.Arch.Target) == nil {
		return nil
	}
	var named struct{ Name string }
	if err := json.Unmarshal(data, &named); err != nil {
		return fmt.Errorf("target: %w", err)
	}
	n.Arch.Target = named.Name
	n.heritage.target = data
	return nil
}

func (n *Node) readParameters(data json.RawMessage) error {
	var parameters map[string]any
	if data != nil {
		if err := decodeJSON(data, &parameters); err != nil {
			return fmt.Errorf("parameters: %w", err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		switch value := parameters[name].(type) {
		case bool:
			n.Variants = append(n.Variants, BoolVariant(name, value))
		case []any:
			n.addList(name, stringsOf(value))
		default:
			n.Variants = append(n.Variants, SingleVariant(name, fmt.Sprint(value)))
		}
	}
	return nil
}

func (n *Node) addList(name string, values []string) {
	switch {
	case slices.Contains(FlagNames(), name):
		for _, value := range values {
			n.Flags = append(n.Flags, Flag{Name: name, Value: value})
		}
	case name != patchesVariant:
		n.Variants = append(n.Variants, MultiVariant(name, values...))
	case len(n.Patches) == 0:
		n.Patches = values
	}
}

func stringsOf(values []any) []string {
	var texts []string
	for _, value := range values {
		texts = append(texts, fmt.Sprint(value))
	}
	return texts
}

func (n *Node) readAnnotations(in *nodeJSON, format int) (err error) {
	switch {
	case in.Annotations != nil:
		format = in.Annotations.Format
		n.heritage.compiler = in.Annotations.Compiler
		n.ResourceCommits = in.Annotations.ResourceCommits
	case in.Compiler != nil:
		n.heritage.compiler, err = Parse(in.Compiler.Name + "@=" + in.Compiler.Version)
	}
	if n.heritage.compiler != nil {
		n.heritage.compiler.Name = compilerPackage(n.heritage.compiler.Name)
	}
	if format < specFormat {
		n.heritage.format = format
	}
	return err
}

// UnmarshalJSON gives numbers the standard library's type, as [External] promises.
func (a *attributesJSON) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode((*map[string]any)(a))
}

func (in *externalJSON) toExternal() *External {
	if in == nil {
		return nil
	}
	modules, _ := in.Modules.([]any)
	e := &External{Modules: stringsOf(modules), Attributes: in.Attributes}
	if in.Path != nil {
		e.Prefix = *in.Path
	}
	return e
}
