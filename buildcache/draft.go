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
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"rcache/buildcache/archive"
	"rcache/relocate"
	"rcache/spec"
	"rcache/verify"
)

// A draft is an entry that is packed and not yet published.
type draft struct {
	Manifest
	stored    map[verify.Digest][]byte // the blobs that need an object, but for the archive
	leftovers map[string][]string
	table     *archive.Table
	planned   plan
}

// objects lists the blobs that a prune could delete.
func (d *draft) objects() []verify.Digest {
	return append(slices.Collect(maps.Keys(d.stored)), d.Blobs[ArchiveBlob].Digest)
}

// pack writes the archive to w and describes it.
func pack(ctx context.Context, pkg Package, w io.Writer, how Transfer) (*draft, error) {
	hasher := verify.NewHasher()
	d, err := survey(&pkg, func(scanner *relocate.Scanner) (*archive.Packed, error) {
		opts := archive.PackOptions{Scanner: scanner, Jobs: how.Jobs, Progress: how.Progress}
		return archive.Pack(ctx, pkg.Dir, io.MultiWriter(w, hasher), opts)
	})
	if err != nil {
		return nil, err
	}
	d.Blobs[ArchiveBlob] = Blob{Digest: hasher.Digest(), Size: hasher.Size()}
	return d, d.addBlobs(pkg, d.table, d.planned)
}

// survey describes a package from what scan finds in its tree, and names it if it has no hash.
func survey(pkg *Package, scan func(*relocate.Scanner) (*archive.Packed, error)) (*draft, error) {
	prefixes, err := candidatePrefixes(*pkg)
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

	node := pkg.Node
	d := &draft{stored: map[verify.Digest][]byte{}, Manifest: Manifest{
		Kind: manifestKind, Ref: RefOf(node), InputDigest: pkg.InputDigest,
		Built: time.Now().UTC(), BuildSeconds: pkg.BuildTime.Round(time.Millisecond).Seconds(),
		Platform: node.Arch.Platform, OS: node.Arch.OS, Target: node.Arch.Target,
		Size: packed.Table.ContentSize(), Files: len(packed.Table.Members), Needs: outsideNeeds(packed),
		License: pkg.License, Private: pkg.Private, InstallHook: pkg.InstallHook,
		Blobs: map[BlobRole]Blob{},
	}}
	if !d.valid() {
		return nil, fmt.Errorf("%s is not a name, a version and a hash of %d characters", d.Ref, hashLength)
	}
	var inRunEnv []relocate.Site
	pkg.RunEnv.Rewrite(func(value string) string {
		if found := scanner.Text(value, relocate.Text); found != nil {
			inRunEnv = append(inRunEnv, found.Sites...)
		}
		return value
	})
	d.table, d.planned = packed.Table, d.adoptPlan(packed, prefixes, inRunEnv)
	return d, nil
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
	return append(prefixes, Prefix{Role: VendorPrefix, Path: "/opt/rocm"}, Prefix{Role: VendorPrefix, Path: "/opt/amdgpu"}), nil
}

func newScanner(prefixes []Prefix) (*relocate.Scanner, error) {
	paths := make([]relocate.Prefix, len(prefixes))
	for i, p := range prefixes {
		// A leftover stays as it is, so finding it in /opt/rocm-6.0 does no harm.
		unique := p.Role.leftover() || p.Hash != "" && (path.Base(p.Path) == p.Folder() || strings.HasSuffix(p.Path, p.Hash))
		paths[i] = relocate.Prefix{Path: p.Path, Unique: unique}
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

// adoptPlan keeps the package's own prefixes and those that are named, and
// numbers the sites to match.
func (d *draft) adoptPlan(packed *archive.Packed, candidates []Prefix, otherSites []relocate.Site) plan {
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
	d.leftovers = map[string][]string{}
	planned := plan{Files: []plannedFile{}}
	for _, member := range slices.Sorted(maps.Keys(packed.Plan)) {
		file := packed.Plan[member]
		leftovers := map[string]bool{}
		for i, site := range file.Sites {
			if p := candidates[site.Prefix()]; p.Role.leftover() && !inSbang(file, site) {
				leftovers[p.Path] = true
			}
			file.Sites[i] = relocate.Site{site.Offset(), int64(keep(site.Prefix()))}
		}
		for _, site := range file.FixedSites() {
			d.Prefixes[site.Prefix()].FixedLength = true
		}
		for left := range leftovers {
			d.leftovers[left] = append(d.leftovers[left], packed.Table.Path(member))
		}
		planned.Files = append(planned.Files, plannedFile{member, file})
	}
	return planned
}

// inSbang reports whether a site goes away with the line that starts Spack's launcher.
func inSbang(file *relocate.File, site relocate.Site) bool {
	return len(file.Spans) > 0 && file.Spans[0].Kind == relocate.Sbang && site.Offset() < int64(bytes.IndexByte(file.Spans[0].Text, '\n'))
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

func (d *draft) addBlobs(pkg Package, table *archive.Table, planned plan) error {
	d.addBlob(MembersBlob, table.Encode())
	errs := []error{
		addJSON(d, PlanBlob, planned),
		addJSON(d, SpecBlob, pkg.Node),
		d.addExternals(pkg),
		addJSON(d, ProvenanceBlob, statementOf(&d.Manifest, pkg.Node, pkg.Origin)),
	}
	if len(pkg.Inputs) > 0 {
		errs = append(errs, addJSON(d, InputsBlob, pkg.Inputs))
	}
	if len(pkg.RunEnv) > 0 {
		errs = append(errs, addJSON(d, RunEnvBlob, pkg.RunEnv))
	}
	return errors.Join(errs...)
}

func (d *draft) addBlob(role BlobRole, content []byte) {
	blob, stored := encodeBlob(content)
	d.Blobs[role] = blob
	if blob.Data == nil {
		d.stored[blob.Digest] = stored
	}
}

func addJSON[T any](d *draft, role BlobRole, value T) error {
	content, err := json.Marshal(value)
	if err == nil {
		d.addBlob(role, content)
	}
	return err
}
