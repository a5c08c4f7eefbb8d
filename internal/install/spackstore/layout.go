package spackstore

import (
	"fmt"
	"path/filepath"
	"strings"

	"rcache/buildcache/spackdb"
	"rcache/spec"
)

func (s *Store) projection(db *spackdb.DB, n *spec.Node) string {
	projection := s.layout.Projections.For(n)
	switch {
	case projection != "":
	case db.Version < spackdb.Version:
		projection = spec.LegacyProjection
	default:
		projection = spec.DefaultProjection
	}
	if s.layout.HashLength > 0 {
		projection = strings.ReplaceAll(projection, "{hash}", fmt.Sprintf("{hash:%d}", s.layout.HashLength))
	}
	return strings.ToLower(projection)
}

// project returns the prefix that Spack would give a package.
func (s *Store) project(db *spackdb.DB, n *spec.Node) (string, error) {
	projection := s.projection(db, n)
	below, err := n.FormatPath(projection)
	if err != nil {
		return "", fmt.Errorf("%s: config:install_tree:projections: %w", n.Short(), err)
	}
	if !filepath.IsLocal(below) || below == "." || filepath.IsAbs(projection) || strings.Contains(projection, "$") {
		const message = "config:install_tree:projections: %q must be a path below the root, with no variables"
		return "", fmt.Errorf(message, projection)
	}
	return s.path(below), nil
}

// checkProjection warns if the package that Spack installed last is not where the
// configuration would put it. Spack's own settings are in a scope that is read only if it is named.
func (s *Store) checkProjection(db *spackdb.DB) {
	var latest string
	for hash, r := range db.Records {
		isHere := r.Installed && strings.HasPrefix(r.Path, s.Root+"/")
		if isHere && (latest == "" || r.Time > db.Records[latest].Time) {
			latest = hash
		}
	}
	n, err := db.Node(latest)
	if err != nil || n.External != nil {
		return
	}
	if prefix, err := s.project(db, n); err == nil && prefix != db.Records[latest].Path {
		s.progress.Warnf("%s is not where the projection %s would put it. If Spack is configured with another, "+
			"name that scope with -C, or `spack uninstall` will leave folders behind",
			db.Records[latest].Path, s.projection(db, n))
	}
}
