package spackcache

import (
	"cmp"
	"errors"
	"io"
	"path"
	"slices"

	json "github.com/go-json-experiment/json/v1"
	"go.yaml.in/yaml/v3"

	"rcache/buildcache"
	"rcache/buildcache/archive"
	"rcache/spec"
)

const buildInfoFile = ".spack/binary_distribution"

// buildInfo says where a package was built, and which of its files name such paths.
type buildInfo struct {
	Root           string            `json:"buildpath" yaml:"buildpath"`
	RelativePrefix string            `json:"relative_prefix" yaml:"relative_prefix"`
	Sbang          string            `json:"sbang_install_path,omitempty" yaml:"sbang_install_path"`
	HashToPrefix   map[string]string `json:"hash_to_prefix" yaml:"hash_to_prefix"`
	PrefixToHash   map[string]string `json:"prefix_to_hash,omitempty" yaml:"prefix_to_hash"` // before Spack 0.20
	Deduped        bool              `json:"hardlinks_deduped" yaml:"hardlinks_deduped"`

	Texts    []string `json:"relocate_textfiles" yaml:"relocate_textfiles"`
	Binaries []string `json:"relocate_binaries" yaml:"relocate_binaries"`
	Links    []string `json:"relocate_links" yaml:"relocate_links"`
	// Data are binary files other than ELF, which rcache relocates and Spack does not.
	Data []string `json:"rcache_relocate_data,omitempty" yaml:"rcache_relocate_data"`
}

func readBuildInfo(tree *archive.Extracted) (*buildInfo, error) {
	file, err := tree.Open(buildInfoFile)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, largestSpec))
	if err != nil {
		return nil, err
	}
	return parseBuildInfo(text)
}

func parseBuildInfo(text []byte) (*buildInfo, error) {
	var info buildInfo
	if json.Unmarshal(text, &info) == nil {
		return &info, nil
	}
	return &info, yaml.Unmarshal(text, &info)
}

func (info *buildInfo) others() []string { return slices.Concat(info.Binaries, info.Links, info.Data) }

// prefixes returns the paths that the files of root may name.
func (info *buildInfo) prefixes(root *spec.Node) ([]buildcache.Prefix, error) {
	stated := map[string]string{}
	for prefix, hash := range info.PrefixToHash {
		stated[hash] = prefix
	}
	own := cmp.Or(info.HashToPrefix[root.Hash], stated[root.Hash])
	if !path.IsAbs(own) || !path.IsAbs(info.Root) {
		return nil, &archive.DataError{Err: errors.New("it does not say where the package of this hash was built")}
	}
	// Spack states only some dependencies, and leaves the others to a rule for
	// the root, which works only between trees that are laid out alike.
	project := func(n *spec.Node, projection string) string {
		below, _ := n.FormatPath(projection) // these two suit every node
		return path.Join(info.Root, below)
	}
	projections := []string{spec.DefaultProjection, spec.LegacyProjection}
	used := slices.IndexFunc(projections, func(projection string) bool { return own == project(root, projection) })
	prefixes := buildcache.PrefixesOf(root, func(n *spec.Node) string {
		prefix := cmp.Or(info.HashToPrefix[n.Hash], stated[n.Hash])
		if prefix == "" && used >= 0 {
			return project(n, projections[used])
		}
		return prefix
	})
	// Naming sbang gets the lines that use it rewritten, as a tree of ours has none.
	return buildcache.Mappable(append(prefixes,
		buildcache.Prefix{Role: buildcache.RootPrefix, Path: info.Root},
		buildcache.Prefix{Role: buildcache.VendorPrefix, Path: info.Sbang})), nil
}
