// Package buildapi is the part of Spack's package API that recipes use to build: programs, files,
// environment changes and builders. Whatever writes or starts a program refuses to while recipes load.
package buildapi

import (
	"maps"
	"os"

	"rcache/internal/parallel"
	"rcache/internal/python/interp"
	"rcache/internal/recipe/pkgapi"
	"rcache/spec"
)

// Settings describe the build that an interpreter serves.
type Settings struct {
	Staged    *spec.Node // the package whose source this is
	Stage     string     // the build's scratch folder
	Source    string     // the unpacked source
	Archive   string     // the download that the source came from, or ""
	Resources []Resource
	Licenses  string // the site's folder of licence files, or ""
	Jobs      int
	Jobserver *Jobserver // or nil
}

// A Resource is one of the downloads that were placed in the source.
type Resource struct{ Name, Archive string }

// A Jobserver limits the jobs of several makes together.
type Jobserver struct {
	Tokens *os.File
	Option string // what this build's make calls the option that names the descriptors
}

// Session is the build-time state of one interpreter.
type Session struct {
	*pkgapi.API
	Settings

	in       *interp.Interp
	classes  *builderClasses
	systems  map[string]*interp.Class  // the builder class of each build system
	builders map[interp.Value]*Builder // by package
	outcomes []TestOutcome
	queued   callbacks // declared in the class body that is running

	toolSources parallel.Memo[*spec.Node, []*spec.Node]
}

// SessionOf returns the one session of an interpreter.
func SessionOf(api *pkgapi.API) *Session {
	s := interp.State[Session](api.Interp())
	if s.API == nil {
		*s = Session{
			API:      api,
			Settings: Settings{Jobs: 1},
			in:       api.Interp(),
			systems:  map[string]*interp.Class{},
			builders: map[interp.Value]*Builder{},
		}
	}
	return s
}

// session is SessionOf for code that Python calls, which has reached it through [Extension].
func session(in *interp.Interp) *Session { return interp.State[Session](in) }

// Extension returns the names and package attributes that this package adds to the API.
func Extension() pkgapi.Extension {
	names := map[string]pkgapi.Lazy{}
	for _, table := range []functions{
		programFunctions(), findFunctions(), builderFunctions(), helperFunctions(),
		testFunctions(), checkFunctions(), binaryFunctions(), libcFunctions(),
	} {
		for name, fn := range table {
			names[name] = constant(interp.NewBuiltin(name, fn))
		}
	}
	for name, fn := range fileFunctions() {
		names[name] = constant(interp.NewBuiltin(name, withEffects(name, fn)))
	}
	for _, class := range []*interp.Class{
		executableType, makeExecutableType, envChangesType, fileFilterType,
		fileListType, libraryListType, headerListType, globalsType, linkTreeType,
	} {
		names[class.Name] = constant(class)
	}
	maps.Copy(names, builderNames())
	maps.Copy(names, standardAliases())
	maps.Copy(names, legacyNames())
	names["library_extensions"] = constant(interp.StrList([]string{"a", "la", "so", "tbd", "dylib"}))

	members := map[string]pkgapi.Lazy{}
	for _, table := range []interp.Members{packageMembers(), legacyMembers()} {
		for name, member := range table {
			members[name] = constant(member)
		}
	}
	for name, route := range flagRoutes() {
		names[name], members[name] = constant(route), constant(route)
	}
	return pkgapi.Extension{
		Names:          names,
		PackageMembers: members,
		ClassCreated: func(api *pkgapi.API, class *interp.Class) error {
			return SessionOf(api).adoptCallbacks(api.Interp(), class)
		},
	}
}

// recordType is the class of objects that only hold attributes.
var recordType = interp.NewType("Record")

type functions map[string]interp.Func

func constant(v interp.Value) pkgapi.Lazy {
	return func(api *pkgapi.API) (interp.Value, error) {
		SessionOf(api)
		return v, nil
	}
}

func withEffects(name string, fn interp.Func) interp.Func {
	return func(in *interp.Interp, a interp.Args) (interp.Value, error) {
		if err := in.RequireEffects(name); err != nil {
			return nil, err
		}
		return fn(in, a)
	}
}

// standardAliases are the names that the API takes from Python's own modules.
func standardAliases() map[string]pkgapi.Lazy {
	aliases := map[string]pkgapi.Lazy{}
	add := func(name, module, attribute string) {
		aliases[name] = func(api *pkgapi.API) (interp.Value, error) {
			return api.Interp().ImportAttr(module, attribute)
		}
	}
	for _, name := range []string{"makedirs", "mkdir", "readlink", "remove", "removedirs", "rename", "symlink"} {
		add(name, "os", name)
	}
	add("cd", "os", "chdir")
	add("pwd", "os", "getcwd")
	add("env", "os", "environ")
	add("move", "shutil", "move")
	add("rmtree", "shutil", "rmtree")
	return aliases
}

func callImported(in *interp.Interp, module, name string, args ...interp.Value) (interp.Value, error) {
	fn, err := in.ImportAttr(module, name)
	if err != nil {
		return nil, err
	}
	return in.Call(fn, args...)
}

// raise returns an exception of one of the API's error classes.
func raise(in *interp.Interp, class, format string, args ...any) error {
	c, err := session(in).errorClass(class)
	if err != nil {
		return err
	}
	return c.Errorf(format, args...)
}

// raised reports whether err is of one of the API's error classes.
func (s *Session) raised(err error, class string) bool {
	c, _ := s.errorClass(class)
	return interp.IsError(err, c)
}

func (s *Session) errorClass(name string) (*interp.Class, error) {
	v, err := s.Name(name)
	if err != nil {
		return nil, err
	}
	class, ok := v.(*interp.Class)
	if !ok {
		return nil, interp.TypeError.Errorf("%s is not a class", name)
	}
	return class, nil
}

// attr follows a chain of attribute names from v.
func attr(in *interp.Interp, v interp.Value, names ...string) (interp.Value, error) {
	for _, name := range names {
		var err error
		if v, err = in.GetAttr(v, name); err != nil {
			return nil, err
		}
	}
	return v, nil
}

// text returns the string form of the end of a chain of attributes, and "" for None.
func text(in *interp.Interp, v interp.Value, names ...string) (string, error) {
	v, err := attr(in, v, names...)
	if err != nil || v == interp.None {
		return "", err
	}
	return in.ToStr(v)
}

// Texts returns the string forms of a collection's items. One string or path counts as a
// collection of itself, and None as an empty one.
func Texts(in *interp.Interp, v interp.Value) ([]string, error) {
	if interp.IsNone(v) {
		return nil, nil
	}
	if _, ok := interp.AsStr(v); ok || v.Type().Lookup("__fspath__") != nil {
		path, err := in.FSPath(v)
		return []string{path}, err
	}
	items, err := in.Collect(v)
	if err != nil {
		return nil, err
	}
	return in.ToStrs(items)
}

// nodeOf returns the concrete node of a spec, a package or a builder.
func nodeOf(in *interp.Interp, v interp.Value) (*spec.Node, error) {
	if node, ok := pkgapi.NodeOf(v); ok {
		return node, nil
	}
	owned, err := in.GetAttr(v, "spec")
	if err != nil {
		return nil, err
	}
	if node, ok := pkgapi.NodeOf(owned); ok {
		return node, nil
	}
	return nil, interp.AttributeError.Errorf("this is known only once the spec is concrete")
}

// ofNode declares a function of one spec, package or builder.
func ofNode(fn func(s *Session, node *spec.Node) (interp.Value, error)) interp.Func {
	return func(in *interp.Interp, a interp.Args) (interp.Value, error) {
		args := allArguments(a)
		if len(args) != 1 {
			return nil, interp.TypeError.Errorf("expected one spec or package")
		}
		node, err := nodeOf(in, args[0])
		if err != nil {
			return nil, err
		}
		return fn(session(in), node)
	}
}

// scope is a context manager. Entering it returns the function that undoes its work.
type scope struct {
	enter func() (leave func(failed bool) error, err error)
	leave func(failed bool) error
}

var scopeType = interp.NewType("ContextManager")

func (*scope) Type() *interp.Class { return scopeType }

func (s *scope) Enter(*interp.Interp) (_ interp.Value, err error) {
	s.leave, err = s.enter()
	return interp.None, err
}

func (s *scope) Exit(_ *interp.Interp, exc *interp.Exception) (bool, error) {
	return false, s.leave(exc != nil)
}
