package pkgapi

import (
	"slices"
	"strings"

	"rcache/internal/python/interp"
	"rcache/internal/python/syntax"
	"rcache/internal/recipe"
	"rcache/spec"
)

// A specValue is a Spec: a node of a concrete graph, or an abstract spec.
type specValue struct {
	*specState
	// query is set on the result of spec[name].
	query *lastQuery
}

// specState is shared by all the Specs that stand for one node.
type specState struct {
	api      *API
	node     *spec.Node
	abstract *spec.Spec // if node is nil
	self     *specValue // the Spec without a query
	pkg      interp.Value
	asked    *lastQuery // the query that the package is answering
	// attrs holds what recipes set, such as spec.mpicc, and members that are built once.
	attrs interp.Dict
}

type lastQuery struct {
	name       string
	parameters []string
	isVirtual  bool
	parent     *spec.Node
}

var (
	specType  = interp.NewType("Spec")
	queryType = interp.NewType("QueryState")
)

func init() { specType.Define(specMembers) }

// Spec returns the Spec of a node, the same one each time.
func (a *API) Spec(n *spec.Node) interp.Value { return a.concrete(n) }

// NodeOf returns the node that a concrete Spec stands for.
func NodeOf(v interp.Value) (*spec.Node, bool) {
	if s, ok := v.(*specValue); ok && s.node != nil {
		return s.node, true
	}
	return nil, false
}

func (a *API) concrete(n *spec.Node) *specValue {
	if _, ok := a.nodes[n]; !ok {
		state := &specState{api: a, node: n}
		state.self = &specValue{specState: state}
		a.nodes[n] = state
		// With the whole graph known, a node can find its dependents.
		for _, dep := range n.Deps {
			a.concrete(dep.Node)
		}
	}
	return a.nodes[n].self
}

func (a *API) abstract(s *spec.Spec) *specValue {
	if s == nil {
		s = &spec.Spec{}
	}
	state := &specState{api: a, abstract: s}
	state.self = &specValue{specState: state}
	return state.self
}

func (*specValue) Type() *interp.Class { return specType }

func (s *specValue) constraints() *spec.Spec {
	if s.abstract == nil {
		s.abstract = s.node.Spec()
	}
	return s.abstract
}

func (s *specValue) name() string { return s.constraints().Name }

func (s *specValue) satisfies(t *spec.Spec) bool {
	if s.node != nil {
		return s.node.SatisfiesWith(t, recipe.Provides(s.api.Finder()))
	}
	return t == nil || s.abstract.Satisfies(t)
}

func (s *specValue) version() (interp.Value, error) {
	if v, ok := s.constraints().Versions.Concrete(); ok {
		return version{v}, nil
	}
	return nil, specError.Errorf("the version of %s is not concrete", s.constraints())
}

func (s *specValue) Str(*interp.Interp) (string, error) {
	if s.node != nil {
		return s.node.String(), nil
	}
	return s.abstract.String(), nil
}

func (s *specValue) Repr(in *interp.Interp) (string, error) { return s.Str(in) }

func (s *specValue) Hash(*interp.Interp) (uint64, error) { return interp.HashString(s.name()), nil }

func (s *specValue) Compare(_ *interp.Interp, op syntax.Op, other interp.Value) (interp.Value, error) {
	t, ok := other.(*specValue)
	if !ok {
		return interp.NotImplemented, nil
	}
	order := strings.Compare(s.constraints().String(), t.constraints().String())
	if order == 0 && s.node != nil && t.node != nil {
		order = strings.Compare(s.node.Hash, t.node.Hash)
	}
	return interp.Ordered(op, order), nil
}

// Contains tests the spec itself, or the dependency that the other spec names.
func (s *specValue) Contains(_ *interp.Interp, item interp.Value) (bool, error) {
	t, err := s.api.toSpec(item)
	if err != nil {
		return false, err
	}
	if t.Name == "" || t.Name == s.name() {
		return s.satisfies(t), nil
	}
	dep := s.find(t.Name)
	return dep != nil && dep.satisfies(t), nil
}

// find returns the spec itself or the dependency with a name, real or virtual, or nil.
func (s *specValue) find(name string) *specValue {
	if s.node != nil {
		if n := s.node.Find(name); n != nil {
			return s.api.concrete(n)
		}
		return nil
	}
	if name == s.name() {
		return s.self
	}
	for _, edge := range s.abstract.Edges {
		if edge.Spec.Name == name || slices.Contains(edge.Virtuals, name) {
			return s.api.abstract(edge.Spec)
		}
	}
	return nil
}

// GetItem takes "name", or "name:a,b" with parameters for the dependency's libs and headers.
func (s *specValue) GetItem(in *interp.Interp, key interp.Value) (interp.Value, error) {
	request, err := in.ToStr(key)
	if err != nil {
		return nil, err
	}
	name, parameters, _ := strings.Cut(request, ":")
	dep := s.find(name)
	if dep == nil {
		return nil, interp.KeyError.Errorf("%s has no dependency %s", s.name(), name)
	}
	words := strings.FieldsFunc(parameters, func(r rune) bool { return r == ',' || r == ' ' })
	return &specValue{dep.specState, &lastQuery{name, words, dep.name() != name, s.node}}, nil
}

func (s *specValue) SetAttr(_ *interp.Interp, name string, v interp.Value) error {
	s.attrs.SetStr(name, v)
	return nil
}

func (s *specValue) GetAttr(in *interp.Interp, name string) (interp.Value, error) {
	if v := s.attrs.GetStr(name); v != nil {
		return v, nil
	}
	var v interp.Value
	switch name {
	case "libs", "headers", "command", "home":
		return s.askPackage(in, name)
	case "last_query":
		return s.lastQuery(), nil
	case "prefix":
		return s.prefix()
	case "variants":
		v = s.variants()
	case "compiler_flags":
		v = s.flags()
	case "extra_attributes":
		v = fromData(s.external().Attributes)
	default:
		return nil, nil
	}
	s.attrs.SetStr(name, v) // Recipes change these in place.
	return v, nil
}

func (s *specValue) external() spec.External {
	if s.node == nil || s.node.External == nil {
		return spec.External{}
	}
	return *s.node.External
}

// externalPath also serves a spec that was detected, and so is in no graph.
func (s *specValue) externalPath() interp.Value {
	if detected := s.attrs.GetStr("external_path"); detected != nil {
		return detected
	}
	return strOrNone(s.external().Prefix)
}

func (s *specValue) prefix() (interp.Value, error) {
	switch {
	case s.external().Prefix != "":
		return s.api.Prefix(s.external().Prefix), nil
	case s.node == nil || s.api.PrefixOf == nil:
		return nil, specError.Errorf("%s has no prefix outside a build", s.name())
	}
	return s.api.Prefix(s.api.PrefixOf(s.node)), nil
}

func (s *specValue) lastQuery() interp.Value {
	q := s.query
	if q == nil {
		if q = s.asked; q == nil {
			q = &lastQuery{name: s.name()}
		}
	}
	return interp.NewRecord(queryType, interp.Members{
		"name":             interp.Str(q.name),
		"extra_parameters": interp.StrList(q.parameters),
		"isvirtual":        interp.Bool(q.isVirtual),
	})
}

// askPackage answers spec[x].libs and the like. A package may answer for each
// virtual apart, as in blas_libs, and sees the query as self.spec.last_query.
func (s *specValue) askPackage(in *interp.Interp, attribute string) (interp.Value, error) {
	names, owner := []string{attribute}, s
	if q := s.query; q != nil {
		if q.isVirtual {
			names = []string{q.name + "_" + attribute, attribute}
		}
		// An extension runs the interpreter of its virtual environment.
		if attribute == "command" && s.name() == "python" && q.parent != nil {
			venv := slices.IndexFunc(q.parent.Deps, func(d spec.Dep) bool { return d.Node.Name == "python-venv" })
			if venv >= 0 {
				owner = s.api.concrete(q.parent.Deps[venv].Node)
			}
		}
	}
	pkg, err := owner.instance()
	if err != nil {
		return nil, err
	}
	previous := s.asked
	s.asked = s.query
	defer func() { s.asked = previous }()
	for _, name := range names {
		v, err := in.LookupAttr(pkg, name)
		if err != nil || !interp.IsNone(v) {
			return v, err
		} else if v != nil {
			break
		}
	}
	return nil, interp.AttributeError.Errorf("the package %s gives no %s", s.name(), attribute)
}

func (s *specValue) flags() interp.Value {
	flags := interp.NewDict()
	for _, name := range spec.FlagNames() {
		flags.SetStr(name, interp.StrList(slices.Clone(s.constraints().Flags.Get(name))))
	}
	return flags
}

// compiler returns the node that compiles the first of the spec's languages.
func (s *specValue) compiler() (interp.Value, error) {
	for _, language := range []string{"c", "cxx", "fortran"} {
		for _, dep := range s.deps() {
			if slices.Contains(dep.Virtuals, language) {
				return s.api.concrete(dep.Node), nil
			}
		}
	}
	return nil, interp.AttributeError.Errorf("%s has no C, C++ or Fortran compiler", s.name())
}

func (s *specValue) arch() interp.Value {
	if arch := s.constraints().Arch; arch != (spec.Arch{}) {
		return architecture{arch}
	}
	return interp.None
}

func specMembers() interp.Members {
	type s = *specValue
	relation := func(name string, holds func(s, *spec.Spec) bool) interp.Value {
		return interp.Method(func(in *interp.Interp, self s, args interp.Args) (interp.Value, error) {
			var other interp.Value
			deps := true
			// Spack 0.x also took strict=, which makes no difference to a concrete spec.
			if err := in.Unpack(name, args, "other", &other, "deps?", &deps, "**kwargs", nil); err != nil {
				return nil, err
			}
			t, err := self.api.toSpec(other)
			if err != nil {
				return nil, err
			}
			if !deps {
				t = t.WithName(t.Name)
				t.Edges = nil
			}
			return interp.Bool(holds(self, t)), nil
		})
	}
	intersects := func(self s, t *spec.Spec) bool {
		if self.node != nil {
			return self.satisfies(t)
		}
		return self.abstract.Intersects(t)
	}
	return interp.Members{
		"__new__":        interp.Constructor(newSpec),
		"from_detection": interp.NewBuiltin("from_detection", specFromDetection),
		"satisfies":      relation("satisfies", s.satisfies), "intersects": relation("intersects", intersects),

		"name":      interp.Field(func(v s) interp.Value { return interp.Str(v.name()) }),
		"namespace": interp.Field(s.namespace),
		"concrete":  interp.Field(func(v s) interp.Value { return interp.Bool(v.node != nil) }),
		"versions":  interp.Field(func(v s) interp.Value { return &versionList{v.constraints().Versions} }),
		"version":   interp.Getter(func(_ *interp.Interp, v s) (interp.Value, error) { return v.version() }),
		"package":   interp.Getter(func(_ *interp.Interp, v s) (interp.Value, error) { return v.instance() }),
		"compiler":  interp.Getter(func(_ *interp.Interp, v s) (interp.Value, error) { return v.compiler() }),

		"build_spec": interp.Field(func(v s) interp.Value { return v.self }), // nothing is spliced

		"architecture": interp.Field(s.arch),
		"platform":     interp.Field(func(v s) interp.Value { return strOrNone(v.constraints().Arch.Platform) }),
		"os":           interp.Field(func(v s) interp.Value { return strOrNone(v.constraints().Arch.OS) }),
		"target":       interp.Field(func(v s) interp.Value { return targetNamed(v.constraints().Arch.Target) }),

		"external": interp.Field(func(v s) interp.Value {
			return interp.Bool(v.node != nil && v.node.External != nil)
		}),
		"external_path":    interp.Field(s.externalPath),
		"external_modules": interp.Field(func(v s) interp.Value { return interp.StrList(v.external().Modules) }),
		"is_develop": interp.Field(func(v s) interp.Value {
			_, ok := v.constraints().Variants.Get("dev_path")
			return interp.Bool(ok)
		}),

		"copy":                   query(func(v s) interp.Value { return v.self }),
		"dag_hash":               interp.Method(dagHash),
		"format":                 interp.Method(formatSpec),
		"cformat":                interp.Method(formatSpec),
		"dependencies":           interp.Method(dependencies),
		"dependents":             interp.Method(dependents),
		"edges_to_dependencies":  interp.Method(edgesToDependencies),
		"has_virtual_dependency": unary("has_virtual_dependency", "virtual", hasVirtualDependency),
		"traverse":               interp.Method(traverse),
	}
}

func (s *specValue) namespace() interp.Value {
	if s.node != nil {
		return strOrNone(s.node.Namespace)
	}
	return strOrNone(s.abstract.Namespace)
}

func newSpec(in *interp.Interp, args interp.Args) (interp.Value, error) {
	var arg interp.Value
	if err := in.Unpack("Spec", args, "spec_like?", &arg); err != nil || interp.IsNone(arg) {
		return of(in).abstract(nil), err
	}
	if s, ok := arg.(*specValue); ok {
		return s.self, nil
	}
	s, err := of(in).toSpec(arg)
	return of(in).abstract(s), err
}

func dagHash(in *interp.Interp, s *specValue, args interp.Args) (interp.Value, error) {
	if s.node == nil {
		return nil, specError.Errorf("%s is not concrete, so it has no hash", s.abstract)
	}
	hash, err := s.hashForCaller(in)
	if err != nil {
		return nil, err
	}
	length := len(hash)
	err = in.Unpack("dag_hash", args, "length?", &length)
	return interp.Str(hash[:min(max(length, 0), len(hash))]), err
}
