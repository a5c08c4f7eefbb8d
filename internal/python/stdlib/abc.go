package stdlib

import (
	"slices"
	"strings"

	py "rcache/internal/python/interp"
)

// classWithMeta makes an empty class whose metaclass has the given members.
func classWithMeta(in *py.Interp, name string, meta py.Members, bases ...py.Value) (*py.Class, error) {
	metaclass, err := in.NewClass(name+"Meta", []*py.Class{py.TypeType}, meta)
	if err != nil {
		return nil, err
	}
	cls, err := in.Call(metaclass, py.Str(name), py.Tuple(bases), py.NewDict())
	if err != nil {
		return nil, err
	}
	return cls.(*py.Class), nil
}

// abstract sets a class that isinstance and issubclass match by a test.
func (m module) abstract(name string, test func(*py.Class) bool) {
	m.SetLazy(name, func(in *py.Interp) (py.Value, error) {
		var abstract *py.Class
		matches := func(self, cls *py.Class) py.Bool {
			return py.Bool(cls.IsSubclass(self) || self == abstract && test(cls))
		}
		abstract, err := classWithMeta(in, name, methods[*py.Class]{
			"__getitem__": func(self *py.Class, _ call) (py.Value, error) { return self, nil },
			"__instancecheck__": unaryMethod("instance", func(self *py.Class, _ call, v py.Value) (py.Value, error) {
				return matches(self, v.Type()), nil
			}),
			"__subclasscheck__": unaryMethod("subclass", func(self *py.Class, _ call, cls *py.Class) (py.Value, error) {
				return matches(self, cls), nil
			}),
		}.members())
		return abstract, err
	})
}

func derivesFrom(bases ...*py.Class) func(*py.Class) bool {
	return func(cls *py.Class) bool { return slices.ContainsFunc(bases, cls.IsSubclass) }
}

func hasMembers(names ...string) func(*py.Class) bool {
	return func(cls *py.Class) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return py.IsNone(cls.Lookup(name)) })
	}
}

func defineCollectionsABC(m module) {
	sequence := derivesFrom(py.ListType, py.TupleType, py.StrType, py.BytesType, py.RangeType)
	container := func(cls *py.Class) bool {
		return sequence(cls) || derivesFrom(py.DictType, py.SetType, py.FrozenSetType, py.GeneratorType)(cls)
	}
	m.abstract("Sequence", sequence)
	m.abstract("MutableSequence", derivesFrom(py.ListType))
	m.abstract("Mapping", derivesFrom(py.DictType, environType))
	m.abstract("MutableMapping", derivesFrom(py.DictType, environType))
	m.abstract("Set", derivesFrom(py.SetType, py.FrozenSetType))
	m.abstract("Iterable", func(cls *py.Class) bool { return container(cls) || hasMembers("__iter__")(cls) })
}

func defineNumbers(m module) {
	m.abstract("Integral", derivesFrom(py.IntType))
	m.abstract("Real", derivesFrom(py.IntType, py.FloatType))
	m.abstract("Number", derivesFrom(py.IntType, py.FloatType))
}

var identity = unary("object", func(_ call, v py.Value) (py.Value, error) { return v, nil })

// defineABC accepts abstract classes, and does not check that their methods are overridden.
func defineABC(m module) {
	m.values(py.Members{"ABC": py.NewType("abc.ABC"), "ABCMeta": py.TypeType})
	m.functions(functions{"abstractmethod": identity})
}

// hint is any construct of the typing module. It can be subscripted and joined, and means nothing.
type hint string

var hintType = py.NewType("typing._Hint")

func init() {
	hintType.Define(func() py.Members {
		same := func(h hint, _ call) (py.Value, error) { return h, nil }
		return methods[hint]{"__getitem__": same, "__or__": same, "__ror__": same}.members()
	})
}

func (hint) Type() *py.Class { return hintType }

func defineTyping(m module) {
	for _, name := range strings.Fields(`Any AnyStr Callable ClassVar Collection DefaultDict Dict Final FrozenSet
		Generator IO Iterable Iterator List Literal Mapping MutableMapping NoReturn Optional Pattern Sequence Set
		TextIO Tuple Type Union`) {
		m.Set(name, hint(name))
	}
	m.Set("TYPE_CHECKING", py.False)
	m.functions(functions{
		"TypeVar":  func(call) (py.Value, error) { return hint("TypeVar"), nil },
		"cast":     binary("typ", "val", func(_ call, _, v py.Value) (py.Value, error) { return v, nil }),
		"final":    identity,
		"overload": identity,
	})
}
