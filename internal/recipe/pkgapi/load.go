package pkgapi

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"rcache/fetch"
	"rcache/internal/python/interp"
	"rcache/internal/recipe"
	"rcache/internal/recipe/urlversion"
	"rcache/spec"
)

// classInfo is what is kept with each subclass of PackageBase.
type classInfo struct {
	directives []*directive // inherited ones first
	declared   *declarations
}

// declarations are the effects of a class's directives.
type declarations struct {
	recipe.Recipe
	api   *API
	class *interp.Class

	versionArgs []fetchArgs // beside Versions
	versionDict *interp.Dict
	variantDefs []*variantDef // beside Variants
	templates   map[string]urlversion.Template
	computed    interp.Dict // class properties, by name
	patchCount  int
	complete    bool
}

// enter takes the interpreter for one request, with a fresh budget, and returns the function that frees it.
func (a *API) enter() func() {
	a.mu.Lock()
	a.in.ResetBudget()
	return a.mu.Unlock
}

// Load evaluates the recipe "name" or "namespace.name".
func (a *API) Load(name string) (*recipe.Recipe, error) {
	defer a.enter()()
	return a.Finder().Recipe(name)
}

// Forget lets go of a recipe, unless another imports it. What Load returned stays valid.
func (a *API) Forget(name string) {
	defer a.enter()()
	module, err := a.config.Repositories.Locate(name)
	if o := a.origins[module]; err != nil || o == nil || o.shared {
		return
	}
	delete(a.classes, name)
	delete(a.origins, module)
	a.in.Modules.DeleteStr(module)
	if dot := strings.LastIndexByte(module, '.'); dot > 0 {
		if parent, ok := a.in.Modules.GetStr(module[:dot]).(*interp.Module); ok {
			parent.SetLazy(module[dot+1:], func(in *interp.Interp) (interp.Value, error) { return in.Import(module) })
		}
	}
}

// finder loads recipes for code that already has the interpreter.
type finder API

func (f *finder) Recipe(name string) (*recipe.Recipe, error) {
	a := (*API)(f)
	cls, err := a.Class(name)
	if err != nil {
		return nil, err
	}
	if isVirtual, _ := cls.Lookup("virtual").(interp.Bool); isVirtual {
		// Such a class holds only the tests that providers share.
		return nil, fmt.Errorf("%w for %s, which is a virtual package", recipe.ErrNotFound, name)
	}
	c, err := a.declarations(cls)
	if err == nil && !c.complete {
		err = c.describe()
	}
	if err != nil {
		return nil, loadError(name, err)
	}
	return &c.Recipe, nil
}

// Finder returns what loads recipes for the goroutine that has the interpreter.
func (a *API) Finder() recipe.Finder { return (*finder)(a) }

// hasRecipe reports whether some repository has a recipe.
func (a *API) hasRecipe(name string) bool {
	_, err := a.config.Repositories.Locate(name)
	return err == nil
}

// Class returns the Python class of the recipe "name" or "namespace.name".
func (a *API) Class(name string) (*interp.Class, error) {
	if cls, ok := a.classes[name]; ok {
		return cls, nil
	}
	module, err := a.config.Repositories.Locate(name)
	if err != nil {
		return nil, err
	}
	// A recipe that fails half-way must leave nothing for the next one.
	defer a.aside()()
	cls, err := a.importClass(module)
	if err != nil {
		return nil, loadError(name, err)
	}
	a.classes[name] = cls
	return cls, nil
}

func (a *API) importClass(module string) (*interp.Class, error) {
	m, err := a.in.Import(module)
	if err != nil {
		return nil, err
	}
	o := originOf(m)
	v, err := m.Get(a.in, className(o.Package))
	if err != nil {
		return nil, err
	}
	cls, ok := v.(*interp.Class)
	if !ok {
		return nil, fmt.Errorf("%s:1: the file defines no class %s", o.Path, className(o.Package))
	}
	if _, ok := cls.Data.(*classInfo); !ok || recipeOrigin(cls) != o {
		return nil, fmt.Errorf("%s:1: %s must be defined here and derive from a package class, such as Package",
			o.Path, cls.Name)
	}
	for name, value := range a.config.Attributes[o.Package] {
		if err := a.in.SetAttr(cls, name, fromData(value)); err != nil {
			return nil, err
		}
	}
	return cls, nil
}

// className turns py-numpy into PyNumpy.
func className(pkg string) string {
	var name string
	for word := range strings.FieldsFuncSeq(pkg, func(r rune) bool { return r == '-' || r == '_' }) {
		name += strings.ToUpper(word[:1]) + strings.ToLower(word[1:])
	}
	if name == "" || name[0] <= '9' || isWord(name, "True False None") {
		return "_" + name
	}
	return name
}

// loadError names the recipe, and the place in it that led to an error in other code.
func loadError(name string, err error) error {
	var exc *interp.Exception
	if errors.As(err, &exc) && len(exc.Traceback) > 1 {
		if outer := exc.Traceback[len(exc.Traceback)-1]; outer.File != exc.Traceback[0].File {
			return fmt.Errorf("recipe %s: %w (reached from %s)", name, err, outer)
		}
	}
	return fmt.Errorf("recipe %s: %w", name, err)
}

// adoptClass hands the directives of the body that just ran to its class.
func (a *API) adoptClass(_ *interp.Interp, cls *interp.Class) error {
	info := &classInfo{}
	for _, base := range slices.Backward(cls.Bases) {
		if inherited, ok := base.Data.(*classInfo); ok {
			info.inherit(inherited.directives)
		}
	}
	info.directives = append(info.directives, a.body.pending...)
	a.body.pending = a.body.pending[:0]
	if len(info.directives) > maxDirectives {
		return tooManyDirectives()
	}
	cls.Data = info
	// Recipes use the name for their own tables, which the directives then replace.
	cls.Attrs.DeleteStr("versions")
	if created := a.config.Extension.ClassCreated; created != nil {
		return created(a, cls)
	}
	return nil
}

// inherit adds the directives of a base that no earlier base shares with it.
func (info *classInfo) inherit(directives []*directive) {
	if len(info.directives) == 0 {
		info.directives = slices.Clip(directives)
		return
	}
	known := make(map[*directive]bool, len(directives))
	for _, d := range directives {
		known[d] = false
	}
	for _, d := range info.directives {
		if _, ok := known[d]; ok {
			known[d] = true
		}
	}
	for _, d := range directives {
		if !known[d] {
			info.directives = append(info.directives, d)
		}
	}
}

// recipeClass skips the classes that a build derives from a recipe's own.
func recipeClass(cls *interp.Class) *interp.Class {
	for _, c := range cls.MRO {
		if o := originOf(c.Module); o != nil && o.Package != "" && c.Node != nil {
			return c
		}
	}
	return cls
}

// recipeOrigin returns the package.py that a class belongs to, or nil.
func recipeOrigin(cls *interp.Class) *origin {
	if o := originOf(recipeClass(cls).Module); o != nil && o.Package != "" {
		return o
	}
	return nil
}

// declarations replays the directives of a class, once.
func (a *API) declarations(cls *interp.Class) (*declarations, error) {
	cls = recipeClass(cls)
	info, ok := cls.Data.(*classInfo)
	if !ok {
		return nil, interp.TypeError.Errorf("%s is not a package class", cls.Name)
	}
	if info.declared != nil {
		return info.declared, nil
	}
	c := &declarations{api: a, class: cls}
	if o := recipeOrigin(cls); o != nil {
		c.Name, c.Namespace, c.Dialect = o.Package, o.Namespace, o.Dialect
		if !o.Embedded {
			c.Dir = filepath.Dir(o.Path)
		}
	}
	var err error
	if c.HasCode, err = a.flag(cls, "has_code"); err != nil {
		return nil, err
	}
	_, c.StagesItself = cls.Lookup("do_stage").(*interp.Function)
	c.reserve(info.directives)
	for _, d := range info.directives {
		if d.apply == nil || d.when.never {
			continue
		}
		if err := d.apply(c); err != nil {
			return nil, fmt.Errorf("%s: %w", d.pos, err)
		}
	}
	info.declared = c
	return c, nil
}

// reserve makes room for the two lists that grow long.
func (c *declarations) reserve(directives []*directive) {
	var versions, dependencies int
	for _, d := range directives {
		if d.isVersion {
			versions++
		} else if d.dependency != "" {
			dependencies++
		}
	}
	c.Versions, c.versionArgs = make([]recipe.Version, 0, versions), make([]fetchArgs, 0, versions)
	c.Dependencies = make([]recipe.Dependency, 0, dependencies+1)
}

func (a *API) flag(owner interp.Value, name string) (bool, error) {
	v, err := a.in.LookupAttr(owner, name)
	if v == nil {
		return false, err
	}
	return a.in.Truth(v)
}

// words reads a class attribute that holds a str or a list of them; anything else counts as empty.
func (a *API) words(cls *interp.Class, name string) ([]string, error) {
	v, err := a.in.LookupAttr(cls, name)
	if v == nil {
		return nil, err
	}
	if _, isProperty := v.(*interp.Property); isProperty {
		return nil, nil
	}
	return oneOrMany(a.in, v)
}

// describe adds what the class says through attributes and methods.
func (c *declarations) describe() error {
	a := c.api
	if doc, ok := interp.AsStr(c.class.Attrs.GetStr("__doc__")); ok {
		c.Description = strings.Join(strings.Fields(doc), " ")
	}
	homepage, homepageErr := a.words(c.class, "homepage")
	maintainers, maintainersErr := a.words(c.class, "maintainers")
	tags, tagsErr := a.words(c.class, "tags")
	manual, manualErr := a.flag(c.class, "manual_download")
	files, filesErr := a.files(c.class)
	if err := errors.Join(homepageErr, maintainersErr, tagsErr, manualErr, filesErr); err != nil {
		return err
	}
	if c.class.Lookup("executables") != nil || c.class.Lookup("libraries") != nil {
		tags = append(tags, "detectable")
	}
	c.Homepage, c.Tags, c.ManualDownload, c.Files = strings.Join(homepage, " "), tags, manual, files
	c.Maintainers = slices.Compact(slices.Sorted(slices.Values(append(c.Maintainers, maintainers...))))

	source := func(v spec.Version, n *spec.Node) (fetch.Source, error) {
		defer a.enter()()
		src, err := c.source(v, n)
		if err != nil {
			err = fmt.Errorf("source of %s@%s: %w", c.Name, v, err)
		}
		return src, err
	}
	c.Source = func(v spec.Version) (fetch.Source, error) { return source(v, nil) }
	c.NodeSource = func(n *spec.Node) (fetch.Source, error) { return source(n.Version, n) }
	if c.class.Lookup("runtime_constraints") != nil {
		c.Runtime = c.runtimeRules
	}
	c.complete = true
	return nil
}
