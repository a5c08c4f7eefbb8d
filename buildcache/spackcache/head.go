package spackcache

import (
	"errors"
	"path"

	json "github.com/go-json-experiment/json/v1"

	"rcache/buildcache"
	"rcache/buildcache/spackdb"
	"rcache/spec"
)

// A head is the part of a node's JSON that says where it is stored. Nothing about it is verified.
type head struct {
	buildcache.Ref
	Arch struct {
		Platform string `json:"platform"`
		OS       string `json:"platform_os"`
		Target   target `json:"target"`
	} `json:"arch"`
	Compiler struct {
		Name    string `json:"name"`
		Version string `json:"version"`
	} `json:"compiler"`
}

// A target is stored as a name, or as a description that has one.
type target struct {
	Name string `json:"name"`
}

func (t *target) UnmarshalJSON(data []byte) error {
	type described target
	if json.Unmarshal(data, &t.Name) == nil {
		return nil
	}
	return json.Unmarshal(data, (*described)(t))
}

func (h head) valid() bool {
	_, hash := cutHash(h.Name + "-" + h.Hash)
	return hash != "" && hash == h.Hash && spec.FileName(h.Name) == h.Name && !h.Version.IsZero()
}

// v2Paths returns the key of the spec file without its suffix, and that of the tarball.
func (h head) v2Paths() (stem, tarball string) {
	arch := spec.FileName(h.Arch.Platform + "-" + h.Arch.OS + "-" + h.Arch.Target.Name)
	compiler := spec.FileName(h.Compiler.Name + "-" + h.Compiler.Version)
	pkg := spec.FileName(h.Name + "-" + h.Version.String())
	stem = arch + "-" + compiler + "-" + pkg + "-" + h.Hash
	return v2Folder + stem, path.Join(v2Folder, arch, compiler, pkg, stem+".spack")
}

// headsInIndex returns the packages that have binaries. It passes over a damaged record.
func headsInIndex(data []byte) ([]head, error) {
	db, err := spackdb.Parse(data)
	if err != nil {
		return nil, err
	}
	var heads []head
	for _, record := range db.Records {
		if h := (head{}); record.InBuildcache && json.Unmarshal(record.Spec, &h) == nil && h.valid() {
			heads = append(heads, h)
		}
	}
	return heads, nil
}

// claimedRef returns the root of a spec file.
func claimedRef(data []byte) (buildcache.Ref, error) {
	var file struct {
		Spec struct {
			Nodes []head `json:"nodes"`
		} `json:"spec"`
	}
	if json.Unmarshal(data, &file) != nil || len(file.Spec.Nodes) == 0 || !file.Spec.Nodes[0].valid() {
		return buildcache.Ref{}, errors.New("it holds no concrete spec")
	}
	return file.Spec.Nodes[0].Ref, nil
}
