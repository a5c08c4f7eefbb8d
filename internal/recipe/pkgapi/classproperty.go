package pkgapi

import (
	"rcache/internal/python/interp"
)

// A classProperty is a property that is computed from the class.
type classProperty func(in *interp.Interp, cls *interp.Class) (interp.Value, error)

var classPropertyType = interp.NewType("classproperty")

func onClass(get classProperty) interp.Value { return &get }

func (*classProperty) Type() *interp.Class { return classPropertyType }

func (p *classProperty) Get(in *interp.Interp, _ interp.Value, owner *interp.Class) (interp.Value, error) {
	return (*p)(in, owner)
}

func init() {
	classPropertyType.Define(func() interp.Members {
		construct := func(in *interp.Interp, args interp.Args) (interp.Value, error) {
			var fn interp.Value
			err := in.Unpack("classproperty", args, "callback", &fn)
			get := func(in *interp.Interp, cls *interp.Class) (interp.Value, error) { return in.Call(fn, cls) }
			return onClass(get), err
		}
		return interp.Members{"__new__": interp.Constructor(construct)}
	})
}
