package spec

import (
	"bytes"
	"cmp"
	"crypto/sha1"
	"encoding/base32"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"

	json "github.com/go-json-experiment/json/v1"

	"rcache/spec/target"
)

// The newest formats of Spack, which are the ones written.
const (
	specFormat = 5
	lockFormat = 6
)

// The JSON types list their fields in the order that the DAG hash depends on.
type nodeJSON struct {
	Name        string           `json:"name"`
	Version     Version          `json:"version"`
	Arch        archJSON         `json:"arch"`
	Compiler    *compilerJSON    `json:"compiler,omitempty"` // up to format 4
	Namespace   string           `json:"namespace,omitempty"`
	Parameters  json.RawMessage  `json:"parameters"`
	External    *externalJSON    `json:"external,omitempty"`
	Concrete    *bool            `json:"concrete,omitempty"`
	Patches     []string         `json:"patches,omitempty"`
	PackageHash string           `json:"package_hash,omitempty"`
	Deps        []depJSON        `json:"dependencies,omitempty"`
	BuildSpec   *referenceJSON   `json:"build_spec,omitempty"`
	Annotations *annotationsJSON `json:"annotations"`
	Hash        string           `json:"hash,omitempty"`
}

type archJSON struct {
	Platform string          `json:"platform"`
	OS       string          `json:"platform_os"`
	Target   json.RawMessage `json:"target"` // a name, or a targetJSON for a vendor's CPU
}

type targetJSON struct {
	Name       string   `json:"name"`
	Vendor     string   `json:"vendor"`
	Features   []string `json:"features"`
	Generation int      `json:"generation"`
	Parents    []string `json:"parents"`
	CPUPart    string   `json:"cpupart"`
}

type compilerJSON struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

type externalJSON struct {
	Path       *string        `json:"path"`
	Modules    any            `json:"module"` // a list; null or false for none
	Attributes attributesJSON `json:"extra_attributes"`
}

type attributesJSON map[string]any

type referenceJSON struct {
	Name string `json:"name"`
	Hash string `json:"hash"`
}

type depJSON struct {
	referenceJSON
	Types      []string `json:"type,omitempty"` // up to format 3
	Parameters struct {
		Types    []string `json:"deptypes"`
		Virtuals []string `json:"virtuals"`
	} `json:"parameters"`
}

type annotationsJSON struct {
	Format   int   `json:"original_specfile_version"`
	Compiler *Spec `json:"compiler,omitempty"`

	ResourceCommits map[string]string `json:"resource_commits,omitempty"`
}

// A specFileJSON is written with nodeJSON, and read with the text of each node.
type specFileJSON[N nodeJSON | json.RawMessage] struct {
	Spec struct {
		Meta struct {
			Version int `json:"version"`
		} `json:"_meta"`
		Nodes []N `json:"nodes"`
	} `json:"spec"`
}

// HashNodes sets Hash, Spack's DAG hash, on every node under the roots that has none.
func HashNodes(roots ...*Node) {
	for _, n := range PostOrder(AllTypes, roots...) {
		if n.Hash == "" {
			n.Hash = n.dagHash()
		}
	}
}

// dagHash computes the hash of a node that has none, and whose dependencies have theirs.
func (n *Node) dagHash() string {
	sum := sha1.Sum(pythonJSON(n.toJSON()))
	hash := strings.ToLower(base32.StdEncoding.EncodeToString(sum[:]))
	if built := n.BuildSpec(); built != nil {
		return splicedHash(hash, built.Hash)
	}
	return hash
}

// pythonJSON encodes as Python's json module does: only ASCII, and "<", ">" and "&" as they are.
// It panics on a value that JSON cannot hold, which only an ill-typed External.Attributes can bring.
func pythonJSON(value any) json.RawMessage {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	must(0, encoder.Encode(value))
	ascii := make([]byte, 0, text.Len())
	for _, r := range strings.TrimSpace(text.String()) {
		if r < 0x7f {
			ascii = append(ascii, byte(r))
			continue
		}
		for _, unit := range utf16.Encode([]rune{r}) {
			ascii = fmt.Appendf(ascii, `\u%04x`, unit)
		}
	}
	return ascii
}

// quoted is pythonJSON for a text. Nearly all are plain names, for which an encoder would be most of the work.
func quoted(text string) string {
	if skip(text, 0, isNameByte) == len(text) {
		return `"` + text + `"`
	}
	return string(pythonJSON(text))
}

func quotedList(texts []string) string {
	items := make([]string, len(texts))
	for i, text := range texts {
		items[i] = quoted(text)
	}
	return "[" + strings.Join(items, ",") + "]"
}

// list keeps an empty list from being written as null.
func list(items []string) []string { return append([]string{}, items...) }

func (n *Node) toJSON() nodeJSON {
	out := nodeJSON{
		Name: n.Name, Version: n.Version, Namespace: n.Namespace,
		Arch:       archJSON{n.Arch.Platform, n.Arch.OS, n.targetJSON()},
		Parameters: n.parametersJSON(), External: n.External.toJSON(),
		Patches: n.Patches, PackageHash: n.PackageHash, Hash: n.Hash,
		Annotations: &annotationsJSON{cmp.Or(n.heritage.format, specFormat), n.heritage.compiler, n.ResourceCommits},
	}
	for _, d := range n.sortedDeps(AllTypes) {
		dep := depJSON{referenceJSON: referenceJSON{d.Node.Name, d.Node.Hash}}
		dep.Parameters.Types = d.Types.Names()
		dep.Parameters.Virtuals = list(sortedSet(d.Virtuals))
		out.Deps = append(out.Deps, dep)
	}
	if built := n.heritage.buildSpec; built != nil {
		out.BuildSpec = &referenceJSON{built.Name, built.Hash}
	}
	return out
}

func (n *Node) targetJSON() json.RawMessage {
	if n.heritage.target != nil {
		return n.heritage.target
	}
	t, _ := target.Lookup(n.Arch.Target)
	if t.Vendor == target.GenericVendor {
		return json.RawMessage(quoted(t.Name))
	}
	out := targetJSON{t.Name, t.Vendor, list(t.Features), t.Generation, nil, t.CPUPart}
	for _, parent := range t.Parents {
		out.Parents = append(out.Parents, parent.Name)
	}
	return pythonJSON(out)
}

// parametersJSON writes the variants and then the flags: two sorted runs, so not a Go map.
func (n *Node) parametersJSON() json.RawMessage {
	var out []byte
	add := func(name, value string) { out = append(out, ","+quoted(name)+":"+value...) }
	for _, v := range n.allVariants() {
		switch {
		case v.Kind == Bool:
			add(v.Name, strconv.FormatBool(v.Enabled()))
		case v.Kind == Single && len(v.Values) == 1:
			add(v.Name, quoted(v.Values[0]))
		default:
			add(v.Name, quotedList(v.Values))
		}
	}
	for _, name := range FlagNames() {
		add(name, quotedList(n.Flags.Get(name)))
	}
	out[0] = '{'
	return append(out, '}')
}

func (e *External) toJSON() *externalJSON {
	if e == nil {
		return nil
	}
	out := &externalJSON{Attributes: e.Attributes}
	if e.Prefix != "" {
		out.Path = &e.Prefix
	}
	if len(e.Modules) > 0 {
		out.Modules = e.Modules
	}
	if e.Attributes == nil {
		out.Attributes = map[string]any{}
	}
	return out
}

// flatten emits the nodes under n in pre-order, and passes over the hashes seen before.
func (n *Node) flatten(seen map[string]bool, emit func(nodeJSON)) error {
	if n == nil || seen[n.Hash] {
		return nil
	}
	if n.Hash == "" {
		return fmt.Errorf("%s has no hash yet", n.Short())
	}
	seen[n.Hash] = true
	emit(n.toJSON())
	for _, next := range append(n.Direct(AllTypes), n.heritage.buildSpec) {
		if err := next.flatten(seen, emit); err != nil {
			return err
		}
	}
	return nil
}

// MarshalJSON writes the hashed graph under n as Spack's spec.json, version 5.
func (n *Node) MarshalJSON() ([]byte, error) {
	var file specFileJSON[nodeJSON]
	file.Spec.Meta.Version = specFormat
	err := n.flatten(map[string]bool{}, func(node nodeJSON) { file.Spec.Nodes = append(file.Spec.Nodes, node) })
	if err != nil {
		return nil, err
	}
	return json.Marshal(file)
}
