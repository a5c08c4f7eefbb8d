package config

import (
	"fmt"
	"slices"

	json "github.com/go-json-experiment/json/v1"

	"rcache/internal/disk/limited"
	"rcache/internal/resolve"
	"rcache/spec"
	"rcache/verify"
)

// machineFormat numbers the layout of the file that "site export" writes.
const machineFormat = 1

// A Machine describes a computer well enough to resolve for it elsewhere.
type Machine struct {
	Arch  spec.Arch
	CPU   string // the model, of which Arch.Target is the level
	Libc  *resolve.External
	Tools []resolve.External // build tools on PATH, which serve where there is no recipe
	// Compilers are those on PATH, which serve where the configured ones cannot.
	Compilers []resolve.External
	// Symbols holds the symbol versions that each library of libc defines, by soname.
	Symbols map[string][]string
	// Installed are the packages in its install tree.
	Installed []*spec.Node
	// Manifests has, by hash, the digest of the manifest that each was installed by.
	Manifests map[string]verify.Digest
	// Archives has, by hash, the digest of the archive that each was unpacked from.
	Archives map[string]verify.Digest
	// Cached has, by hash, the input digest of each node of the installed graphs that its caches hold.
	Cached map[string]string
}

// MachineFile is a Machine and its packages.yaml, ready to encode as JSON.
type MachineFile struct {
	Format   int                       `json:"rcache_site"`
	Platform string                    `json:"platform"`
	OS       string                    `json:"os"`
	Target   string                    `json:"target"`
	CPU      string                    `json:"cpu"`
	Libc     *externalFile             `json:"libc,omitempty"`
	Symbols  map[string][]string       `json:"symbols"`
	Tools    []externalFile            `json:"tools"`
	Packages map[string]map[string]any `json:"packages"`
	Hashes   []string                  `json:"hashes"` // of what is installed
	Graphs   *spec.Lock                `json:"graphs"` // behind those hashes

	Manifests map[string]verify.Digest `json:"manifests,omitempty"`
	Archives  map[string]verify.Digest `json:"archives,omitempty"`
	Cached    map[string]string        `json:"cached,omitempty"`
	Compilers []externalFile           `json:"compilers,omitempty"`
}

// Describe joins a machine, its packages with their externals, and the rest of this configuration's packages.yaml.
func (c *Config) Describe(m Machine, packages map[string]resolve.Package) MachineFile {
	file := MachineFile{
		Format: machineFormat, Platform: m.Arch.Platform, OS: m.Arch.OS, Target: m.Arch.Target, CPU: m.CPU,
		Symbols: m.Symbols, Tools: toFiles(m.Tools), Hashes: []string{}, Packages: map[string]map[string]any{},
		Graphs: &spec.Lock{}, Manifests: m.Manifests, Cached: m.Cached, Compilers: toFiles(m.Compilers),
		Archives: m.Archives,
	}
	for _, n := range m.Installed {
		file.Hashes = append(file.Hashes, n.Hash)
		file.Graphs.Roots = append(file.Graphs.Roots, spec.Root{Spec: &spec.Spec{Name: n.Name}, Node: n})
	}
	if m.Libc != nil {
		file.Libc = new(toFile(*m.Libc))
	}
	r := &reader{}
	for _, e := range r.entries(c.packages) {
		file.Packages[e.key] = r.attributes(e.value)
		delete(file.Packages[e.key], "externals")
	}
	for name, p := range packages {
		if file.Packages[name] == nil {
			file.Packages[name] = map[string]any{}
		}
		if len(p.Externals) > 0 {
			file.Packages[name]["externals"] = toFiles(p.Externals)
		}
		for i, versions := range p.Versions { // a compiler that was found has one that no file states
			preferred, _ := file.Packages[name]["version"].([]any)
			file.Packages[name]["version"] = append(preferred[:i], versions.String())
		}
	}
	return file
}

// ReadMachine reads what "site export" wrote.
func ReadMachine(path string) (*Machine, error) {
	r := &reader{remote: &Machine{}}
	m, _ := r.machine(path)
	return m, r.err
}

// machine reads the file of --site, and returns its packages as a scope that replaces the local ones.
func (r *reader) machine(path string) (*Machine, *value) {
	file := r.fileWithin(r.absolute(path), limited.Lock) // it holds the graphs of all that is installed
	if r.text(file.get("rcache_site")) != fmt.Sprint(machineFormat) {
		r.check(fmt.Errorf("%s is missing, or is not what this version of \"rcache site export\" writes", path))
		return nil, nil
	}
	word := func(key string) string {
		if name := r.text(r.need(file, key)); !spec.IsName(name) {
			r.fail(file, "%q is not a valid %s", name, key)
		}
		return r.text(file.get(key))
	}
	external := func(v *value) resolve.External { return r.external("", v) }
	m := &Machine{
		Arch: spec.Arch{Platform: word("platform"), OS: word("os"), Target: word("target")}, CPU: word("cpu"),
		Tools: each(r.list(file.get("tools")), external), Symbols: map[string][]string{},
		Compilers: each(r.list(file.get("compilers")), external),
	}
	if libc := file.get("libc"); libc != nil {
		m.Libc = new(external(libc))
	}
	for _, e := range r.entries(file.get("symbols")) {
		m.Symbols[e.key] = r.texts(e.value)
	}
	m.Installed = r.installed(file)
	m.Manifests = r.digests(file, "manifests")
	m.Archives = r.digests(file, "archives")
	m.Cached = map[string]string{}
	for _, e := range r.entries(file.get("cached")) {
		m.Cached[e.key] = r.text(e.value)
	}
	return m, &value{kind: mapping, entries: []entry{{key: "packages", mode: ":", value: file.get("packages")}}}
}

func (r *reader) digests(file *value, key string) map[string]verify.Digest {
	digests := map[string]verify.Digest{}
	for _, e := range r.entries(file.get(key)) {
		digest, err := verify.ParseDigest(r.text(e.value))
		if err != nil {
			r.fail(file, "%s: %w", key, err)
		}
		digests[e.key] = digest
	}
	return digests
}

func (r *reader) installed(file *value) []*spec.Node {
	hashes := map[string]bool{}
	for _, hash := range r.texts(file.get("hashes")) {
		hashes[hash] = true
	}
	if len(hashes) == 0 {
		return nil
	}
	data, _ := json.Marshal(r.attribute(r.need(file, "graphs"))) // attributes hold only JSON's types
	graphs, err := spec.ParseLock(data)
	if err != nil {
		r.fail(file, "graphs: %w", err)
		return nil
	}
	return slices.DeleteFunc(graphs.Nodes(), func(n *spec.Node) bool { return !hashes[n.Hash] })
}

// arch is the machine that paths and conditions speak of.
func (r *reader) arch() spec.Arch {
	if m := r.remote; m != nil {
		return spec.Arch{Platform: m.Arch.Platform, OS: m.Arch.OS, Target: m.CPU}
	}
	return r.options.Arch()
}
