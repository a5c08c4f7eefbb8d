package interp

import (
	"slices"

	"rcache/internal/python/syntax"
)

func (in *Interp) execClass(f *frame, s *syntax.ClassDef) (Value, error) {
	a, err := in.evalStarArgs(f, s.Bases, s.Keywords)
	if err != nil {
		return nil, err
	}
	f.pos = s.Pos
	bases, err := in.resolveBases(a.Pos)
	if err != nil {
		return nil, err
	}
	meta, err := chooseMetaclass(a.Keyword("metaclass"), bases)
	if err != nil {
		return nil, err
	}
	kw := slices.DeleteFunc(a.Kw, func(kw KwArg) bool { return kw.Name == "metaclass" })
	header := Args{Pos: Tuple{Str(s.Name), classTuple(bases), nil}[:2], Kw: kw}

	body := f.child(s.Name, s.Pos)
	body.classNode = s
	if body.attrs, err = in.prepareNamespace(meta, header); err != nil {
		return nil, err
	}
	body.attrs.SetStr("__module__", Str(f.module.Name))
	body.attrs.SetStr("__qualname__", Str(f.qualify(s.Name)))
	body.attrs.SetStr("__doc__", docstring(s.Body))
	if err := in.runBlock(body, s.Body); err != nil {
		return nil, err
	}

	outer := in.creating
	defer func() { in.creating = outer }()
	in.creating = body
	if meta == Value(TypeType) {
		return in.makeClass(TypeType, s.Name, bases, body.attrs, kw)
	}
	header.Pos = append(header.Pos, body.attrs)
	return in.CallArgs(meta, header)
}

// adopt connects a class body with the class that has been made from it.
func (f *frame) adopt(c *Class) {
	f.class = c
	c.Module, c.Node = f.module, f.classNode
}

// resolveBases replaces bases such as Generic[T] by the classes that they stand for.
func (in *Interp) resolveBases(given Tuple) ([]*Class, error) {
	var bases List
	for _, base := range given {
		m := special(base, "__mro_entries__")
		if m == nil {
			bases.Items = append(bases.Items, base)
			continue
		}
		entries, err := in.callSpecial(m, base, given)
		if err == nil {
			err = bases.extend(in, entries)
		}
		if err != nil {
			return nil, err
		}
	}
	return asClasses(bases.Items)
}

func chooseMetaclass(explicit Value, bases []*Class) (Value, error) {
	if explicit == nil {
		explicit = TypeType
	}
	if meta, ok := explicit.(*Class); ok {
		return deriveMetaclass(meta, bases)
	}
	return explicit, nil
}

func (in *Interp) prepareNamespace(meta Value, header Args) (*Dict, error) {
	const typicalSize = 8
	cls, ok := meta.(*Class)
	if !ok || cls.Lookup("__prepare__") == nil || cls == TypeType {
		return newDictSized(typicalSize), nil
	}
	prepare, err := in.GetAttr(cls, "__prepare__")
	if err != nil {
		return nil, err
	}
	v, err := in.CallArgs(prepare, header)
	if err != nil {
		return nil, err
	}
	attrs, ok := Unwrap(v).(*Dict)
	if !ok || special(v, "__setitem__") != nil {
		return nil, Unsupported.Errorf("a class namespace of type '%s'", TypeName(v))
	}
	return attrs, nil
}

func docstring(body []syntax.Stmt) Value {
	if len(body) > 0 {
		if s, ok := body[0].(*syntax.ExprStmt); ok {
			if text, ok := s.Value.(*syntax.Str); ok {
				return Str(text.Value)
			}
		}
	}
	return None
}
