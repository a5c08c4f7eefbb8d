// Package workspace turns the global flags into what a command works with:
// configuration, recipes, caches, keys and the install tree.
package workspace

// Options are the flags that every command takes.
type Options struct {
	Repos       []string // recipe repositories; the first that has a name wins
	Scopes      []string // Spack configuration folders; the last wins
	Environment string   // folder of a spack.yaml
	Mirrors     []string // source mirrors, tried in order
	Caches      []string // binary caches, tried in order
	Root        string   // install tree
	Site        string   // describes another machine, to resolve for that
	Offline     bool     // use only mirrors and caches, never upstream
	NoChecksum  bool     // accept sources that have no digest
	Jobs        int
}
