package workspace

import (
	"os"
	"path/filepath"

	"rcache/internal/host"
	"rcache/internal/host/linkcheck"
)

// Libraries says where each library that an installed package needs would be found in this environment.
func (w *Workspace) Libraries(args []string) ([]linkcheck.Need, error) {
	installed, err := w.Location(args)
	if err != nil {
		return nil, err
	}
	search := linkcheck.Search{LibraryPath: filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")), System: host.LoaderFolders()}
	return search.Tree(installed.Prefix)
}
