package spec

// IsRefOnly reports whether the spec asks for no more than a name, versions and a hash,
// so that a listing can answer it without a package's graph.
func (s *Spec) IsRefOnly() bool {
	rest := *s
	rest.Name = ""
	rest.Versions = nil
	rest.Hash = ""
	return rest.IsEmpty()
}
