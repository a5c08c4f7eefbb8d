package buildcache

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"rcache/buildcache/archive"
	"rcache/buildcache/masked"
	"rcache/relocate"
	"rcache/spec"
)

// mostUnmoved bounds [Manifest.Unmoved], which only has to give examples.
const mostUnmoved = 10

// digestContent fills in the Content and Unmoved of a draft whose files are in dir.
func (d *draft) digestContent(ctx context.Context, dir string) error {
	tree := maskedTree(dir, d.table, d.planned, d.Prefixes, d.node)
	var err error
	d.Content, err = tree.Digest(ctx)
	if err != nil {
		return err
	}
	var hashes []string
	for _, node := range spec.PostOrder(spec.AllTypes, d.node) {
		if node.External == nil {
			hashes = append(hashes, node.Hash)
		}
	}
	naming, err := tree.Naming(ctx, hashes)
	if err != nil {
		return err
	}
	unmoved := slices.Concat(naming, d.leftovers.unmovedFiles())
	slices.Sort(unmoved)
	unmoved = slices.Compact(unmoved)
	d.Unmoved = unmoved[:min(len(unmoved), mostUnmoved)]
	return nil
}

// Masked reads the package's tree as a push would, and stores nothing.
func (pkg Package) Masked(ctx context.Context, how Transfer) (*masked.Tree, error) {
	d, err := survey(pkg, func(scanner *relocate.Scanner) (*archive.Packed, error) {
		return archive.Pack(ctx, pkg.Dir, io.Discard, archive.PackOptions{Scanner: scanner, Jobs: how.Jobs})
	})
	if err != nil {
		return nil, err
	}
	return maskedTree(pkg.Dir, d.table, d.planned, d.Prefixes, d.node), nil
}

// Masked fills the empty folder dir with the entry's files as they were built. It needs no Content in the manifest.
func (e *Entry) Masked(ctx context.Context, dir string, how Transfer) (*masked.Tree, error) {
	pkg, err := e.restore(ctx, dir, how)
	if err != nil {
		return nil, err
	}
	if e.IsForeign() {
		return pkg.Masked(ctx, how) // it has no plan
	}
	stored, err := e.storedBlob(ctx, membersBlob)
	if err != nil {
		return nil, err
	}
	table, err := decodeTable(stored)
	if err != nil {
		return nil, e.blobError(membersBlob, err)
	}
	var planned relocationPlan
	if err := readBlob(ctx, e, planBlob, &planned); err != nil {
		return nil, err
	}
	return maskedTree(dir, table, planned, e.Prefixes, pkg.Node), nil
}

// maskedTree takes the package's graph as root.
func maskedTree(
	dir string, table *archive.Table, planned relocationPlan, prefixes []Prefix, root *spec.Node,
) *masked.Tree {
	packed := &archive.Packed{Table: table, Plan: planned.byMember(), Bytecode: planned.Bytecode}
	names := distinctNames(root)
	labelled := make([]masked.Prefix, len(prefixes))
	for i, prefix := range prefixes {
		labelled[i] = masked.Prefix{Path: prefix.Path, Label: prefix.label(names)}
	}
	return masked.NewTree(dir, packed, labelled)
}

// distinctNames returns the name of each node by its hash. A graph may have a
// build tool twice, so the later ones of a name are numbered.
func distinctNames(root *spec.Node) map[string]string {
	names := map[string]string{}
	counts := map[string]int{}
	for _, node := range spec.TopoOrder(spec.AllTypes, root) {
		counts[node.Name]++
		names[node.Hash] = node.Name
		if count := counts[node.Name]; count > 1 {
			names[node.Hash] = fmt.Sprintf("%s#%d", node.Name, count)
		}
	}
	return names
}

// label says what an install makes of a prefix, in words that depend on no hash and no home.
// It is empty for a path that every install leaves as it is.
func (p Prefix) label(names map[string]string) string {
	switch p.Role {
	case OwnPrefix, RootPrefix:
		return string(p.Role)
	case DependencyPrefix:
		return fmt.Sprint(p.Role, " ", cmp.Or(names[p.Hash], p.Folder()))
	case ExternalPrefix:
		return fmt.Sprint(p.Role, " ", p.Path)
	case CompilerPrefix:
		return fmt.Sprint(p.Role, " ", p.Language, " ", cmp.Or(p.Program, p.Path))
	default:
		return ""
	}
}

func (p relocationPlan) byMember() map[int]*relocate.File {
	files := make(map[int]*relocate.File, len(p.Files))
	for _, f := range p.Files {
		files[f.Member] = f.File
	}
	return files
}
