package pkgapi

import (
	"strings"

	"rcache/internal/python/interp"
	"rcache/internal/python/stdlib"
)

var prefixType = interp.NewType("Prefix", interp.StrType)

// Prefix returns a path whose attributes are the paths below it.
func (*API) Prefix(path string) interp.Value { return interp.NewInstance(prefixType, interp.Str(path)) }

func init() {
	prefixType.Define(func() interp.Members {
		return interp.Members{
			"join": unary("join", "string", joinPrefix),
			"__getattr__": unary("__getattr__", "name",
				func(in *interp.Interp, self interp.Str, name interp.Value) (interp.Value, error) {
					if s, _ := interp.AsStr(name); strings.HasPrefix(s, "__") && strings.HasSuffix(s, "__") {
						return nil, interp.AttributeError.Errorf("'Prefix' object has no attribute '%s'", s)
					}
					return joinPrefix(in, self, name)
				}),
		}
	})
}

func joinPrefix(in *interp.Interp, self interp.Str, below interp.Value) (interp.Value, error) {
	name, err := in.FSPath(below)
	return of(in).Prefix(stdlib.JoinPath(string(self), name)), err
}
