package pkgapi

import (
	"bytes"
	"slices"
	"strings"

	"rcache/internal/python/interp"
	"rcache/internal/python/syntax"
	"rcache/internal/recipe"
)

// files lists the sources of a class, of its bases and of all that they import
// from repositories, even inside functions that have not run.
func (a *API) files(cls *interp.Class) ([]recipe.File, error) {
	var reached []*origin
	reach := func(o *origin) {
		if o != nil && !slices.Contains(reached, o) {
			reached = append(reached, o)
		}
	}
	for _, c := range cls.MRO {
		reach(originOf(c.Module))
	}
	files := make([]recipe.File, 0, len(reached)+2)
	for i := 0; i < len(reached); i++ {
		o := reached[i]
		if o.Path != "" {
			files = append(files, recipe.File{Module: o.name, Path: o.Path, Embedded: o.Embedded, Content: o.Content})
		}
		if err := a.findImports(o); err != nil {
			return nil, err
		}
		for _, imported := range o.imports {
			reach(imported)
		}
	}
	return files, nil
}

func (a *API) findImports(o *origin) error {
	if o.imports != nil {
		return nil
	}
	imports := []*origin{}
	add := func(name string) (*origin, error) {
		imported, err := a.origin(name)
		if imported != nil {
			imports, imported.shared = append(imports, imported), true
		}
		return imported, err
	}
	if _, err := add(o.AliasOf); err != nil {
		return err
	}
	for _, stmt := range o.importStatements() {
		module, err := add(stmt.module)
		if err != nil {
			return err
		}
		if module == nil || !module.IsFolder && module.AliasOf == "" {
			continue
		}
		for _, name := range stmt.names {
			if _, err := add(stmt.module + "." + name.Name); err != nil {
				return err
			}
		}
	}
	o.imports = imports
	return nil
}

// An importStatement is "import module" or "from module import names".
type importStatement struct {
	module string
	names  []syntax.Alias
}

func (o *origin) importStatements() (found []importStatement) {
	if o.tree == nil {
		return nil
	}
	statements := 0
	visit := func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.Import:
			statements++
			for _, alias := range n.Names {
				found = append(found, importStatement{module: alias.Name})
			}
		case *syntax.ImportFrom:
			statements++
			found = append(found, importStatement{o.absolute(n.Module, n.Level), n.Names})
		}
		return true
	}
	for _, stmt := range o.tree.Body {
		visit(stmt)
	}
	// Nearly every recipe imports only at the top, which spares the walk.
	if bytes.Count(o.Content, []byte("import")) > statements {
		found = nil
		syntax.Inspect(o.tree, visit)
	}
	return found
}

// absolute resolves the module of a relative import.
func (o *origin) absolute(module string, level int) string {
	if level == 0 {
		return module
	}
	if o.IsFolder {
		level--
	}
	parts := strings.Split(o.name, ".")
	return strings.TrimSuffix(strings.Join(parts[:max(len(parts)-level, 0)], ".")+"."+module, ".")
}
