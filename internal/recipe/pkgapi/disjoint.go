package pkgapi

import (
	"slices"

	"rcache/internal/python/interp"
)

// disjointSets are the values of a multi-valued variant that takes them from one set only.
type disjointSets struct {
	sets         [][]choice
	defaultValue interp.Value
	// plumbing lists the values that name no feature, such as "auto".
	plumbing []string
}

var disjointSetsType = interp.NewType("DisjointSetsOfValues")

func init() { disjointSetsType.Define(disjointSetsMembers) }

// noValues is the value that stands for the empty set.
const noValues = interp.Str("none")

func newDisjointSets(in *interp.Interp, args interp.Args) (*disjointSets, error) {
	d := &disjointSets{}
	for _, set := range args.Pos {
		items, err := in.Collect(set)
		if err != nil {
			return nil, err
		}
		d.sets = append(d.sets, flatten(items))
	}
	return d, nil
}

func disjointSetsOrNone(in *interp.Interp, args interp.Args) (interp.Value, error) {
	d, err := newDisjointSets(in, args)
	if err != nil {
		return nil, err
	}
	d = d.withEmptySet(true)
	d.defaultValue = noValues
	return d, nil
}

// combinationOr makes any_combination_of and its kin, whose default stands alone.
func combinationOr(alone interp.Str) interp.Func {
	return func(_ *interp.Interp, args interp.Args) (interp.Value, error) {
		return &disjointSets{[][]choice{{{value: alone}}, flatten(args.Pos)}, alone, []string{string(alone)}}, nil
	}
}

func (d *disjointSets) withEmptySet(allowed bool) *disjointSets {
	isEmptySet := func(set []choice) bool { return len(set) == 1 && interp.Is(set[0].value, noValues) }
	if slices.ContainsFunc(d.sets, isEmptySet) == allowed {
		return d
	}
	sets := slices.DeleteFunc(slices.Clone(d.sets), isEmptySet)
	if allowed {
		sets = slices.Insert(sets, 0, []choice{{value: noValues}})
	}
	return &disjointSets{sets: sets, plumbing: slices.Clone(d.plumbing)}
}

func (*disjointSets) Type() *interp.Class { return disjointSetsType }

func (d *disjointSets) all() interp.Tuple { return plain(slices.Concat(d.sets...)) }

func (d *disjointSets) Iter(*interp.Interp) (interp.Iterator, error) {
	return interp.IterSlice(d.all()), nil
}

func disjointSetsMembers() interp.Members {
	return interp.Members{
		"__new__": interp.Constructor(func(in *interp.Interp, args interp.Args) (interp.Value, error) {
			return newDisjointSets(in, args)
		}),
		"allow_empty_set":    query(func(d *disjointSets) interp.Value { return d.withEmptySet(true) }),
		"prohibit_empty_set": query(func(d *disjointSets) interp.Value { return d.withEmptySet(false) }),
		// The resolver words its own message about mixed sets.
		"with_error": query(func(d *disjointSets) interp.Value { return d }),
		"with_default": unary("with_default", "default",
			func(_ *interp.Interp, d *disjointSets, v interp.Value) (interp.Value, error) {
				d.defaultValue = v
				return d, nil
			}),
		"with_non_feature_values": interp.Method(func(
			in *interp.Interp, d *disjointSets, args interp.Args,
		) (interp.Value, error) {
			names, err := in.Strings(interp.Tuple(args.Pos))
			d.plumbing = append(d.plumbing, names...)
			return d, err
		}),
		"feature_values": interp.Field(func(d *disjointSets) interp.Value {
			return slices.DeleteFunc(d.all(), func(v interp.Value) bool {
				name, _ := interp.AsStr(v)
				return slices.Contains(d.plumbing, name)
			})
		}),
	}
}
