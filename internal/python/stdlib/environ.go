package stdlib

import (
	"maps"
	"os"
	"slices"
	"strings"

	py "rcache/internal/python/interp"
)

// environ is os.environ. Where effects are allowed it is the environment of the
// process. Elsewhere an interpreter's changes go to a copy that only it sees.
type environ struct{}

// privateEnv is nil until an interpreter without effects changes its environment.
type privateEnv map[string]string

var environType = py.NewType("os._Environ")

func init() { environType.Define(environMembers) }

func variables(in *py.Interp) map[string]string {
	if private := *py.State[privateEnv](in); private != nil && !in.AllowEffects {
		return private
	}
	vars := map[string]string{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		vars[name] = value
	}
	return vars
}

// getenv returns a variable, or nil.
func getenv(in *py.Interp, name string) py.Value {
	value, ok := lookupOwnEnv(in, name)
	if user := standIn(in); user != nil {
		value, ok = user.LookupEnv(name)
	}
	if !ok {
		return nil
	}
	return py.Str(value)
}

// lookupOwnEnv passes over a [StandIn].
func lookupOwnEnv(in *py.Interp, name string) (value string, isSet bool) {
	if private := *py.State[privateEnv](in); private != nil && !in.AllowEffects {
		value, isSet = private[name]
		return value, isSet
	}
	return os.LookupEnv(name)
}

func getenvText(in *py.Interp, name string) string {
	value, _ := getenv(in, name).(py.Str)
	return string(value)
}

func ownVariables(in *py.Interp) map[string]string {
	vars := variables(in)
	*py.State[privateEnv](in) = vars
	return vars
}

func setenv(in *py.Interp, name, value string) error {
	if in.AllowEffects {
		return os.Setenv(name, value)
	}
	ownVariables(in)[name] = value
	return nil
}

func unsetenv(in *py.Interp, name string) error {
	if in.AllowEffects {
		return os.Unsetenv(name)
	}
	delete(ownVariables(in), name)
	return nil
}

func (environ) Type() *py.Class { return environType }

func environDict(in *py.Interp) *py.Dict {
	if user := standIn(in); user != nil {
		user.OnListing()
	}
	d := py.NewDict()
	vars := variables(in)
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		d.SetStr(name, py.Str(vars[name]))
	}
	return d
}

var (
	environGet = binary("key", "default?", func(c call, name string, otherwise py.Value) (py.Value, error) {
		if v := getenv(c.in, name); v != nil {
			return v, nil
		}
		return otherwise, nil
	})
	environSet = binary("key", "value", func(c call, name, value string) (py.Value, error) {
		return nil, setenv(c.in, name, value)
	})
)

func environMembers() py.Members {
	all := functions{
		"get":         environGet,
		"__setitem__": environSet,
		"__getitem__": unary("key", func(c call, name string) (py.Value, error) {
			return lookupVariable(c.in, name, nil)
		}),
		"__delitem__": unary("key", func(c call, name string) (py.Value, error) { return popVariable(c, name, nil) }),
		"pop":         binary("key", "default?", popVariable),
		"__contains__": unary("key", func(c call, name string) (py.Value, error) {
			return py.Bool(getenv(c.in, name) != nil), nil
		}),
		"setdefault": binary("key", "value", func(c call, name, value string) (py.Value, error) {
			if v := getenv(c.in, name); v != nil {
				return v, nil
			}
			return py.Str(value), setenv(c.in, name, value)
		}),
		"update":   updateEnviron,
		"clear":    clearEnviron,
		"copy":     func(c call) (py.Value, error) { return environDict(c.in), nil },
		"__iter__": func(c call) (py.Value, error) { return c.in.Iter(environDict(c.in)) },
		"__len__":  func(c call) (py.Value, error) { return py.Int(len(variables(c.in))), nil },
		"__repr__": func(c call) (py.Value, error) { return str(c.in.Repr(environDict(c.in))) },
	}
	for _, name := range []string{"keys", "values", "items"} {
		all[name] = func(c call) (py.Value, error) { return c.in.CallMethod(environDict(c.in), name) }
	}
	members := py.Members{}
	for name, f := range all {
		members[name] = py.Method(func(in *py.Interp, _ environ, a py.Args) (py.Value, error) {
			return f(call{in, "os.environ." + name, a})
		})
	}
	return members
}

func lookupVariable(in *py.Interp, name string, otherwise py.Value) (py.Value, error) {
	if v := getenv(in, name); v != nil {
		return v, nil
	}
	if otherwise == nil {
		return nil, py.KeyError.New(py.Str(name))
	}
	return otherwise, nil
}

func popVariable(c call, name string, otherwise py.Value) (py.Value, error) {
	v, err := lookupVariable(c.in, name, otherwise)
	if err != nil {
		return nil, err
	}
	return v, unsetenv(c.in, name)
}

// toDict is dict(*args, **kwargs).
func toDict(in *py.Interp, a py.Args) (*py.Dict, error) {
	v, err := in.CallArgs(py.DictType, a)
	if err != nil {
		return nil, err
	}
	return v.(*py.Dict), nil
}

func updateEnviron(c call) (py.Value, error) {
	changes, err := toDict(c.in, c.Args)
	if err != nil {
		return nil, err
	}
	for name, value := range changes.All() {
		if _, err := environSet(c.with(name, value)); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func clearEnviron(c call) (py.Value, error) {
	if c.in.AllowEffects {
		os.Clearenv()
	} else {
		clear(ownVariables(c.in))
	}
	return nil, nil
}
