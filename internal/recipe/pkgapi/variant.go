package pkgapi

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"rcache/internal/python/interp"
	"rcache/internal/recipe"
	"rcache/spec"
)

// reservedVariants are the keys that mean something else in a spec.
const reservedVariants = "arch architecture branch commit dev_path namespace " +
	"operating_system os patches platform ref tag target"

// A variantDef is a variant() with what get_variant shows of it.
type variantDef struct {
	recipe.Variant
	defaultValue interp.Value
	values       interp.Value // a tuple, disjoint sets, or None for a predicate
}

func (a *API) variant(d *directive, args interp.Args) error {
	v := &variantDef{Variant: recipe.Variant{Pos: d.pos}}
	var description, values, validator, when interp.Value
	var multi bool
	err := a.in.Unpack("variant", args, "name", &v.Name, "default?", &v.defaultValue, "description?", &description,
		"values?", &values, "multi?", &multi, "validator?", &validator, "when?", &when, "sticky?", &v.Sticky)
	if err != nil {
		return err
	}
	if isWord(v.Name, reservedVariants) && a.dialect() == spec.Current {
		return directiveError.Errorf("the variant name %q is reserved", v.Name)
	}
	if _, err := a.restrict(d, when); err != nil {
		return err
	}
	v.When = d.when.spec
	if v.Description, err = text(a.in, description); err != nil {
		return err
	}
	v.Description = strings.TrimSpace(v.Description)
	if sets, ok := values.(*disjointSets); ok {
		v.defaultValue, multi = sets.defaultValue, true
	}
	valuesErr := a.setValues(v, values, multi)
	defaultErr := a.setDefault(v) // An author hears of both faults at once.
	if err := errors.Join(valuesErr, defaultErr); err != nil {
		return directiveError.Errorf("variant %s: %w", v.Name, err)
	}
	d.apply = func(c *declarations) error {
		def := v.Variant
		if !interp.IsNone(validator) {
			def.Validate = a.validator(validator, c.Name, v.Name)
		}
		c.Variants = append(c.Variants, def)
		c.variantDefs = append(c.variantDefs, v)
		return nil
	}
	return nil
}

func (a *API) buildSystem(d *directive, args interp.Args) error {
	if len(args.Pos) == 0 {
		return interp.TypeError.Errorf("build_system() needs at least one value")
	}
	choice := args.Keyword("default")
	if interp.IsNone(choice) {
		choice = flatten(args.Pos)[0].value
	}
	variant := interp.Args{Pos: []interp.Value{
		interp.Str("build_system"), choice, interp.Str("Build systems supported by the package"),
		interp.Tuple(args.Pos),
	}}
	return a.variant(d, variant)
}

// asBool reads True and False, also as text or as 1 and 0.
func asBool(v interp.Value) (value, ok bool) {
	if s, isStr := interp.AsStr(v); isStr {
		value = strings.EqualFold(s, "true")
		return value, value || strings.EqualFold(s, "false")
	}
	n, isInt := interp.AsInt(v)
	return n == 1, isInt && (n == 0 || n == 1)
}

// setValues decides the kind of a variant and what it accepts.
func (a *API) setValues(v *variantDef, values interp.Value, multi bool) error {
	v.Kind, v.values = spec.Single, interp.None
	if multi {
		v.Kind = spec.Multi
	}
	if interp.IsNone(values) && v.defaultValue != nil {
		if _, ok := asBool(v.defaultValue); ok {
			values = interp.Tuple{interp.True, interp.False}
		}
	}
	switch s, _ := interp.AsStr(values); {
	case interp.IsNone(values) || s == "*":
		v.Accepts = func(string) bool { return true }
		return nil
	case interp.IsCallable(values):
		v.Accepts = a.predicate(values)
		return nil
	}
	if sets, ok := values.(*disjointSets); ok {
		v.values = sets
		for _, set := range sets.sets {
			before := len(v.Values)
			if err := a.allow(v, set); err != nil {
				return err
			}
			var names []string
			for _, value := range v.Values[before:] {
				names = append(names, value.Value)
			}
			v.DisjointSets = append(v.DisjointSets, names)
		}
		return nil
	}
	items, err := a.in.Collect(values)
	if err != nil {
		return err
	}
	choices := flatten(items)
	v.values = plain(choices)
	if !multi && len(choices) == 2 && !slices.ContainsFunc(choices, func(c choice) bool { return !c.isBool() }) {
		v.Kind = spec.Bool
		return nil
	}
	return a.allow(v, choices)
}

func (a *API) allow(v *variantDef, choices []choice) error {
	for _, c := range choices {
		name, err := a.in.ToStr(c.value)
		if err != nil {
			return err
		}
		if !c.when.never {
			v.Values = append(v.Values, recipe.Value{Value: name, When: c.when.spec})
		}
	}
	return nil
}

func (a *API) setDefault(v *variantDef) error {
	if interp.IsNone(v.defaultValue) {
		return errors.New("it needs a default")
	}
	if on, ok := asBool(v.defaultValue); ok && v.Kind == spec.Bool {
		v.Default = []string{strconv.FormatBool(on)}
		v.DefaultText, _ = interp.AsStr(v.defaultValue)
		return nil
	}
	if items, ok := interp.AsItems(v.defaultValue); ok {
		var err error
		v.Default, err = a.in.Strings(interp.Tuple(items))
		return err
	}
	value, err := a.in.ToStr(v.defaultValue)
	if err == nil && value == "" {
		err = errors.New("its default cannot be empty")
	}
	v.Default = []string{value}
	if v.Kind == spec.Multi {
		v.Default = strings.Split(value, ",")
	}
	return err
}

// predicate wraps values=. A type such as int accepts what it can convert; a
// function refuses only by returning False or by raising.
func (a *API) predicate(fn interp.Value) func(string) bool {
	_, isType := fn.(*interp.Class)
	return func(value string) bool {
		defer a.enter()()
		result, err := a.in.Call(fn, interp.Str(value))
		return err == nil && (isType || !isFalse(result))
	}
}

func (a *API) validator(fn interp.Value, pkg, variant string) func([]string) error {
	return func(values []string) error {
		defer a.enter()()
		_, err := a.in.Call(fn, interp.Str(pkg), interp.Str(variant), interp.StrTuple(values...))
		return err
	}
}
