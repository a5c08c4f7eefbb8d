package config

import (
	"path/filepath"
	"strings"

	"rcache/internal/resolve"
	"rcache/internal/text/yamltext"
)

// An externalFile is an external as packages.yaml spells it.
type externalFile struct {
	Spec       string         `json:"spec"                       yaml:"spec"`
	Prefix     string         `json:"prefix,omitempty"           yaml:"prefix,omitempty"`
	Modules    []string       `json:"modules,omitempty"          yaml:"modules,omitempty"`
	Attributes map[string]any `json:"extra_attributes,omitempty" yaml:"extra_attributes,omitempty"`

	ID           string           `json:"id,omitempty"           yaml:"id,omitempty"`
	Dependencies []dependencyFile `json:"dependencies,omitempty" yaml:"dependencies,omitempty"`
}

// A dependencyFile is an item of an external's dependencies.
type dependencyFile struct {
	ID       string   `json:"id,omitempty"       yaml:"id,omitempty"`
	Spec     string   `json:"spec,omitempty"     yaml:"spec,omitempty"`
	Types    []string `json:"deptypes,omitempty" yaml:"deptypes,omitempty"`
	Virtuals string   `json:"virtuals,omitempty" yaml:"virtuals,omitempty"`
}

func toFile(e resolve.External) externalFile {
	file := externalFile{e.Spec.Qualified(), e.Location.Prefix, e.Location.Modules, e.Location.Attributes, e.ID, nil}
	for _, d := range e.Dependencies {
		item := dependencyFile{d.ID, d.Spec.Qualified(), d.Types.Names(), strings.Join(d.Virtuals, ",")}
		file.Dependencies = append(file.Dependencies, item)
	}
	return file
}

func toFiles(externals []resolve.External) []externalFile {
	files := make([]externalFile, len(externals))
	for i, e := range externals {
		files[i] = toFile(e)
	}
	return files
}

// FoundExternals returns the path of the file that "external find" keeps.
func (h Home) FoundExternals() string { return filepath.Join(h.Config, "externals.yaml") }

// FormatExternals writes externals as a packages.yaml.
func FormatExternals(externals []resolve.External) ([]byte, error) {
	packages := map[string]map[string][]externalFile{}
	for _, e := range externals {
		name := e.Spec.Name
		packages[name] = map[string][]externalFile{"externals": append(packages[name]["externals"], toFile(e))}
	}
	return yamltext.Marshal(map[string]any{"packages": packages})
}

// found reads the file that "external find" keeps, as a scope.
func (r *reader) found(c *Config) *value {
	file := r.file(r.options.Home.FoundExternals())
	r.only(file, "packages")
	c.Found = r.externals(file.get("packages"))
	return file
}
