package stdlib

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"hash"
	"math"
	"runtime"

	py "rcache/internal/python/interp"
)

// This file holds the modules of which recipes use only a function or two.

func defineGetpass(m module) {
	m.functions(functions{"getuser": func(c call) (py.Value, error) {
		if name := userName(c.in); name != "" {
			return py.Str(name), nil
		}
		return nil, py.OSError.Errorf("no user name is set in the environment")
	}})
}

func defineMultiprocessing(m module) {
	m.functions(functions{"cpu_count": constant(py.Int(runtime.NumCPU()))})
}

func defineWarnings(m module) {
	ignore := func(call) (py.Value, error) { return nil, nil }
	m.functions(functions{
		"simplefilter":   ignore,
		"filterwarnings": ignore,
		"warn": func(c call) (py.Value, error) {
			var message py.Value
			if err := c.unpack("message", &message, "*args", nil, "**kwargs", nil); err != nil {
				return nil, err
			}
			text, err := c.in.ToStr(message)
			fmt.Fprintf(c.in.Stderr, "%s: warning: %s\n", c.in.Caller(), text)
			return nil, err
		},
	})
}

func defineInspect(m module) {
	file := unary("object", func(_ call, v py.Value) (py.Value, error) {
		if m := moduleOf(v); m != nil && m.File != "" {
			return py.Str(m.File), nil
		}
		return nil, py.TypeError.Errorf("a %s object has no source file", py.TypeName(v))
	})
	m.functions(functions{
		"getfile":       file,
		"getsourcefile": file,
		"getmodule": unary("object", func(_ call, v py.Value) (py.Value, error) {
			if m := moduleOf(v); m != nil {
				return m, nil
			}
			return nil, nil
		}),
	})
	for name, class := range map[string]*py.Class{
		"isclass": py.TypeType, "isfunction": py.FunctionType, "ismethod": py.MethodType, "ismodule": py.ModuleType,
	} {
		m.functions(functions{name: unary("object", func(_ call, v py.Value) (py.Value, error) {
			return py.Bool(py.IsInstance(v, class)), nil
		})})
	}
}

func moduleOf(v py.Value) *py.Module {
	switch v := v.(type) {
	case *py.Module:
		return v
	case *py.Class:
		return v.Module
	case *py.Function:
		return v.Module
	case *py.BoundMethod:
		return moduleOf(v.Func)
	}
	return v.Type().Module
}

func defineMath(m module) {
	m.values(py.Members{"pi": py.Float(math.Pi), "e": py.Float(math.E), "inf": py.Float(math.Inf(1))})
	roundings := map[string]func(float64) float64{"floor": math.Floor, "ceil": math.Ceil, "trunc": math.Trunc}
	for name, round := range roundings {
		m.functions(functions{name: unary("x", func(c call, x float64) (py.Value, error) {
			if len(c.Pos) == 1 && py.IsInstance(c.Pos[0], py.IntType) {
				return c.in.Call(py.IntType, c.Pos[0])
			}
			return c.in.Call(py.IntType, py.Float(round(x)))
		})})
	}
	for name, f := range map[string]func(float64) float64{
		"sqrt": math.Sqrt, "exp": math.Exp, "log2": math.Log2, "log10": math.Log10, "fabs": math.Abs,
	} {
		m.functions(functions{name: unary("x", func(_ call, x float64) (py.Value, error) { return finite(f(x)) })})
	}
	m.functions(functions{
		"pow": binary("x", "y", func(_ call, x, y float64) (py.Value, error) { return finite(math.Pow(x, y)) }),
		"log": func(c call) (py.Value, error) {
			x, base := 0.0, math.E
			if err := c.unpack("x", &x, "base?", &base); err != nil {
				return nil, err
			}
			return finite(math.Log(x) / math.Log(base))
		},
	})
}

func finite(x float64) (py.Value, error) {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return nil, py.ValueError.Errorf("math domain error")
	}
	return py.Float(x), nil
}

type digester struct{ state hash.Hash }

var digesterType = py.NewType("hashlib.HASH")

func init() { digesterType.Define(digesterMembers) }

func digesterMembers() py.Members {
	return methods[*digester]{
		"update": unaryMethod("data", (*digester).update),
		"digest": func(d *digester, _ call) (py.Value, error) { return py.Bytes(d.state.Sum(nil)), nil },
		"hexdigest": func(d *digester, _ call) (py.Value, error) {
			return py.Str(hex.EncodeToString(d.state.Sum(nil))), nil
		},
	}.members()
}

func (*digester) Type() *py.Class { return digesterType }

func (d *digester) update(c call, v py.Value) (py.Value, error) {
	data, err := textOf(true, v)
	if err != nil {
		return nil, err
	}
	d.state.Write([]byte(data))
	return nil, c.in.Step(len(data) / sha256.BlockSize)
}

func defineHashlib(m module) {
	for name, start := range map[string]func() hash.Hash{
		"md5": md5.New, "sha1": sha1.New, "sha256": sha256.New, "sha512": sha512.New,
	} {
		m.functions(functions{name: unary("data?", func(c call, data py.Value) (_ py.Value, err error) {
			d := &digester{start()}
			if data != nil {
				_, err = d.update(c, data)
			}
			return d, err
		})})
	}
}
