package pkgapi

import (
	"rcache/internal/python/interp"
	"rcache/spec"
)

var variantMapType = interp.NewType("VariantMap", interp.DictType)

func (s *specValue) variants() interp.Value {
	variants := s.constraints().Variants
	if s.node != nil && len(s.node.Patches) > 0 {
		variants = variants.With(spec.MultiVariant("patches", s.node.Patches...))
	}
	dict := interp.NewDict()
	for _, v := range variants {
		dict.SetStr(v.Name, &variantValue{v})
	}
	variantMap := interp.NewInstance(variantMapType, dict)
	variantMap.Attrs.SetStr("dict", dict)
	return variantMap
}

// A variantValue is an element of spec.variants.
type variantValue struct{ spec.Variant }

var variantValueType = interp.NewType("VariantValue")

func (*variantValue) Type() *interp.Class { return variantValueType }

func (v *variantValue) Str(*interp.Interp) (string, error) { return v.String(), nil }

func (v *variantValue) values() interp.Tuple {
	if v.Kind == spec.Bool {
		return interp.Tuple{interp.Bool(v.Enabled())}
	}
	return interp.StrTuple(v.Values...)
}

func (v *variantValue) Contains(in *interp.Interp, item interp.Value) (bool, error) {
	return in.Contains(v.values(), item)
}

// SetAttr lets a build change what its own later code reads as the value.
func (v *variantValue) SetAttr(in *interp.Interp, name string, value interp.Value) (err error) {
	if name != "value" {
		return interp.AttributeError.Errorf("cannot set %s of a variant", name)
	}
	if on, ok := value.(interp.Bool); ok {
		v.Variant = spec.BoolVariant(v.Name, bool(on))
		return nil
	}
	values, err := oneOrMany(in, value)
	if v.Variant = spec.MultiVariant(v.Name, values...); len(values) == 1 && interp.IsInstance(value, interp.StrType) {
		v.Kind = spec.Single
	}
	return err
}

func (v *variantValue) GetAttr(_ *interp.Interp, name string) (interp.Value, error) {
	switch {
	case name == "name":
		return interp.Str(v.Name), nil
	case name == "value" && v.Kind != spec.Multi:
		return v.values()[0], nil
	case name == "value" || name == "values":
		return v.values(), nil
	}
	return nil, nil
}
