package pkgapi

import (
	"regexp"
	"slices"
	"strings"

	"rcache/internal/python/interp"
)

// spellsBuildFolder finds code that makes the name of a build folder by itself, as in f"spack-build-{hash}".
var spellsBuildFolder = regexp.MustCompile(`spack-build-["'{%]`)

// hashForCaller returns the hash that the running Python function is to see.
//
// Base classes name the build folder after the hash. Each build has a stage of its own, so that would only put
// the hash into every command and into the paths that files record. They get zeros, unless the recipe spells
// the folder's name too: the two must then agree.
func (s *specValue) hashForCaller(in *interp.Interp) (string, error) {
	if in.Caller().Function != "build_dirname" {
		return s.node.Hash, nil
	}
	class, err := s.api.classOf(s)
	if err != nil {
		return "", err
	}
	spellsIt := func(base *interp.Class) bool {
		source := originOf(base.Module)
		return source != nil && source.Package != "" && spellsBuildFolder.Match(source.Content)
	}
	if slices.ContainsFunc(class.MRO, spellsIt) {
		return s.node.Hash, nil
	}
	return strings.Repeat("0", len(s.node.Hash)), nil
}
