package buildcache

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"rcache/buildcache/archive"
	"rcache/buildcache/internal/layout"
	"rcache/buildcache/provenance"
	"rcache/cache"
	"rcache/relocate"
	"rcache/spec"
	"rcache/verify"
)

// A draft is an entry that is packed and not yet published.
type draft struct {
	Manifest
	node    *spec.Node               // with its hash
	stored  map[verify.Digest][]byte // the blobs that need an object, but for the archive
	table   *archive.Table
	planned relocationPlan

	content  side          // its files, if a delta can be made of them
	readers  cache.Readers // of those files
	earlier  []*Entry      // of its name, which a receiver may have, the likeliest first
	deltas   []Delta       // those that it inherits with its archive
	indexTop *layout.Shard // of its name in the publisher's cache, if that was read to find the earlier ones

	leftovers leftovers
	fixed     map[string][]string // as in [Pushed]
}

func (d *draft) pushedAs(e *Entry) *Pushed {
	return &Pushed{Entry: e, Leftovers: d.leftovers.findings(), Fixed: d.fixed}
}

// pack writes the archive to w and describes it.
func pack(ctx context.Context, pkg Package, w io.Writer, how Transfer) (*draft, error) {
	hasher := verify.NewHasher()
	d, err := survey(pkg, func(scanner *relocate.Scanner) (*archive.Packed, error) {
		options := archive.PackOptions{Scanner: scanner, Jobs: how.Jobs, Progress: how.Progress}
		return archive.Pack(ctx, pkg.Dir, io.MultiWriter(w, hasher), options)
	})
	if err != nil {
		return nil, err
	}
	d.Blobs[ArchiveBlob] = Blob{Digest: hasher.Digest(), Size: hasher.Size()}
	if pkg.DigestContent {
		if err := d.digestContent(ctx, pkg.Dir); err != nil {
			return nil, err
		}
	}
	return d, d.addBlobs(pkg)
}

// survey describes a package from what scan finds in its tree, and names it if it has no hash.
func survey(pkg Package, scan func(*relocate.Scanner) (*archive.Packed, error)) (*draft, error) {
	prefixes, err := candidatePrefixes(pkg)
	if err != nil {
		return nil, err
	}
	scanner, err := newScanner(prefixes)
	if err != nil {
		return nil, err
	}
	packed, err := scan(scanner)
	if err != nil {
		return nil, err
	}
	if pkg.KeepStrings {
		prefixes = keepStrings(packed.Plan, prefixes)
	}
	if pkg.Node.Hash == "" {
		pkg.Node = nameByContent(pkg.Node, packed.Table, prefixes)
		pkg.InputDigest = pkg.Node.PackageHash
	}

	d := &draft{Manifest: describe(pkg, packed), node: pkg.Node, table: packed.Table}
	if err := d.validate(); err != nil {
		return nil, err
	}
	d.adoptPlan(packed, prefixes, sitesIn(pkg.RunEnv, scanner))
	d.noteLeftovers(pkg, packed, prefixes)
	d.Requires = d.features(pkg)
	return d, nil
}

// features returns those that a reader must know, or it would install or load the package wrongly.
func (d *draft) features(pkg Package) (required []string) {
	if slices.ContainsFunc(d.planned.Files, func(f plannedFile) bool { return d.movesEncodedPrefix(f.File) }) {
		required = append(required, encodingsFeature)
	}
	if pkg.RunEnv.AsksBeyondVariables() {
		required = append(required, userEnvironmentFeature)
	}
	if d.Derived == Spliced {
		required = append(required, splicedFeature)
	}
	return required
}

// describe returns the manifest of a package, without its revision, prefixes and blobs.
func describe(pkg Package, packed *archive.Packed) Manifest {
	m := Manifest{
		BuildSeconds: pkg.BuildTime.Round(time.Millisecond).Seconds(),
		Size:         packed.Table.ContentSize(),
		Files:        len(packed.Table.Members),
		Needs:        outsideNeeds(packed),
		Blobs:        map[BlobRole]Blob{},
	}
	m.identify(pkg)
	return m
}

// identify fills in all that a manifest says of a package beyond its files.
func (m *Manifest) identify(pkg Package) {
	m.Kind = ownKind
	m.Ref = RefOf(pkg.Node)
	m.InputDigest = pkg.InputDigest
	m.DependencyInputs = dependencyInputs(pkg.Node, pkg.BuiltWith)
	m.Built = time.Now().UTC()
	m.Platform = pkg.Node.Arch.Platform
	m.OS = pkg.Node.Arch.OS
	m.Target = pkg.Node.Arch.Target
	m.License = pkg.License
	m.Private = pkg.Private
	m.Description = fmt.Sprintf("%.*s", longestDescription, pkg.Description)
	m.InstallHook = pkg.InstallHook
	m.LicenseFile = pkg.LicenseFile
	if from := pkg.from; from != nil {
		m.Derived = Reused
		m.Origin = new(from.MadeBy())
		m.BuildSeconds = from.BuildSeconds
	}
	if same := pkg.sameAs; same != nil {
		m.Derived = same.Derived
		m.Origin = same.Origin
		m.DependencyInputs = same.DependencyInputs
		if !same.Built.IsZero() {
			m.Built = same.Built
		}
	}
	m.noteSplice(pkg.Node)
}

// candidatePrefixes puts the package's own prefix first, and the vendors' last.
func candidatePrefixes(pkg Package) ([]Prefix, error) {
	prefixes := slices.Clone(pkg.Prefixes)
	if !slices.ContainsFunc(prefixes, func(p Prefix) bool { return p.Role == OwnPrefix }) {
		dir, err := filepath.Abs(pkg.Dir)
		if err != nil {
			return nil, err
		}
		prefixes = slices.Insert(prefixes, 0, Prefix{Role: OwnPrefix, Path: dir})
	}
	for _, path := range []string{"/opt/rocm", "/opt/amdgpu"} {
		prefixes = append(prefixes, Prefix{Role: VendorPrefix, Path: path})
	}
	return prefixes, nil
}

func newScanner(prefixes []Prefix) (*relocate.Scanner, error) {
	paths := make([]relocate.Prefix, len(prefixes))
	for i, p := range prefixes {
		// A leftover stays as it is, so finding it in /opt/rocm-6.0 does no harm.
		paths[i] = relocate.Prefix{Path: p.Path, Unique: p.isUnique() || p.Role.isLeftover()}
	}
	return relocate.NewScanner(paths)
}

// nameByContent hashes the members, not the archive, whose bytes depend on the compressor.
func nameByContent(n *spec.Node, table *archive.Table, prefixes []Prefix) *spec.Node {
	sum := sha256.New()
	for members := range slices.Chunk(table.Members, 4096) {
		sum.Write((&archive.Table{Members: members}).Encode())
	}
	for _, p := range prefixes {
		fmt.Fprintf(sum, "%s %q\n", p.Role, p.Path)
	}
	named := *n
	named.PackageHash = strings.ToLower(base32.StdEncoding.EncodeToString(sum.Sum(nil)))
	spec.HashNodes(&named)
	return &named
}

// adoptPlan keeps the package's own prefixes and those that are named, and numbers the sites to match.
func (d *draft) adoptPlan(packed *archive.Packed, candidates []Prefix, otherSites []relocate.Site) {
	positions := map[int]int{}
	keep := func(candidate int) int {
		if _, kept := positions[candidate]; !kept {
			positions[candidate] = len(d.Prefixes)
			d.Prefixes = append(d.Prefixes, candidates[candidate])
		}
		return positions[candidate]
	}
	for i := range candidates {
		if candidates[i].Role == OwnPrefix {
			candidates[i].Ref = d.Ref
			keep(i)
		}
	}
	for _, site := range otherSites {
		keep(site.Prefix())
	}
	d.planned.Files = []plannedFile{}
	d.planned.Bytecode = packed.Bytecode
	d.leftovers = leftovers{}
	d.fixed = map[string][]string{}
	for _, member := range slices.Sorted(maps.Keys(packed.Plan)) {
		file := packed.Plan[member]
		for i, site := range file.Sites {
			file.Sites[i] = relocate.Site{site.Offset(), int64(keep(site.Prefix()))}
		}
		d.noteSites(member, file)
		d.planned.Files = append(d.planned.Files, plannedFile{member, file})
	}
}

// noteSites records what one file means for the prefixes that it names.
func (d *draft) noteSites(member int, file *relocate.File) {
	name := sync.OnceValue(func() string { return d.table.Path(member) })
	for _, site := range file.Sites {
		prefix := &d.Prefixes[site.Prefix()]
		switch {
		case prefix.Role.isLeftover() && !inSbang(file, site):
			d.leftovers.addPrefix(*prefix, name())
		case prefix.Role == OwnPrefix && d.fixed[prefix.Path] == nil:
			d.fixed[prefix.Path] = []string{}
		}
	}
	for _, site := range file.FixedSites() {
		prefix := &d.Prefixes[site.Prefix()]
		prefix.FixedLength = true
		listed := d.fixed[prefix.Path]
		if prefix.Role == OwnPrefix && (len(listed) == 0 || listed[len(listed)-1] != name()) {
			d.fixed[prefix.Path] = append(listed, name())
		}
	}
}

// inSbang reports whether a site goes away with the line that starts Spack's launcher.
func inSbang(file *relocate.File, site relocate.Site) bool {
	if len(file.Spans) == 0 || file.Spans[0].Kind != relocate.Sbang {
		return false
	}
	return site.Offset() < int64(bytes.IndexByte(file.Spans[0].Text, '\n'))
}

// outsideNeeds lists what the tree's ELF files need and the tree does not hold.
func outsideNeeds(packed *archive.Packed) map[string][]string {
	needs := map[string][]string{}
	for _, linkage := range packed.Linkages {
		for _, soname := range linkage.Needed {
			needs[soname] = append(needs[soname], linkage.Versions[soname]...)
		}
	}
	for _, m := range packed.Table.Members {
		delete(needs, m.Name)
	}
	for soname, versions := range needs {
		slices.Sort(versions)
		needs[soname] = append([]string{}, slices.Compact(versions)...)
	}
	return needs
}

// addBlobs adds all blobs but the archive, which the draft has.
func (d *draft) addBlobs(pkg Package) error {
	d.stored = map[verify.Digest][]byte{}
	d.addBlob(membersBlob, d.table.Encode())
	if err := addJSON(d, planBlob, d.planned); err != nil {
		return err
	}
	if pkg.Externals == nil {
		var err error
		pkg.Externals, err = d.externalLibraries(pkg)
		if err != nil {
			return err
		}
	}
	return d.addDescriptions(pkg)
}

// addDescriptions adds the blobs that do not follow from the files alone.
func (d *draft) addDescriptions(pkg Package) error {
	errs := []error{
		addJSON(d, SpecBlob, d.node),
		addJSON(d, ProvenanceBlob, d.statement(pkg)),
	}
	if pkg.Externals != nil {
		errs = append(errs, addJSON(d, ExternalsBlob, pkg.Externals))
	}
	if len(pkg.Record) > 0 {
		d.addBlob(RecordBlob, pkg.Record)
	}
	if len(pkg.Downloads) > 0 {
		d.addBlob(DownloadsBlob, pkg.Downloads)
	}
	if len(pkg.Inputs) > 0 {
		errs = append(errs, addJSON(d, InputsBlob, pkg.Inputs))
	}
	if len(pkg.RunEnv) > 0 {
		errs = append(errs, addJSON(d, runEnvBlob, pkg.RunEnv))
	}
	return errors.Join(errs...)
}

func (d *draft) statement(pkg Package) provenance.Statement {
	build := provenance.Build{
		Origin:      pkg.Origin,
		Node:        d.node,
		InputDigest: d.InputDigest,
		ArchiveName: d.Folder() + ".tar.zst",
		Archive:     d.Blobs[ArchiveBlob].Digest,
		Used:        map[string]verify.Digest{},
		Finished:    d.Built,
		Took:        pkg.BuildTime.Round(time.Millisecond),
	}
	if d.Derived != "" {
		maker := d.MadeBy()
		build.Derived = &provenance.Derived{
			How: string(d.Derived), Name: maker.Name + "@" + maker.Version.String(), Hash: maker.Hash,
		}
	}
	for _, e := range pkg.BuiltWith {
		build.Used[e.Hash] = e.Blobs[ArchiveBlob].Digest
	}
	return build.Statement()
}

func (d *draft) addBlob(role BlobRole, decoded []byte) {
	blob, stored := encodeBlob(decoded)
	d.Blobs[role] = blob
	if blob.Data == nil {
		d.stored[blob.Digest] = stored
	}
}

func addJSON[T any](d *draft, role BlobRole, value T) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	d.addBlob(role, text)
	return nil
}
