package pkgapi

import (
	"rcache/internal/python/interp"
)

// A choice is one value of a variant.
type choice struct {
	value interp.Value
	when  condition
}

func (c choice) isBool() bool {
	_, ok := c.value.(interp.Bool)
	return ok
}

// conditional is the result of conditional(...): values that exist under a condition.
type conditional struct{ choices []choice }

var conditionalType = interp.NewType("ConditionalVariantValues")

func newConditional(in *interp.Interp, args interp.Args) (interp.Value, error) {
	var values []interp.Value
	var when interp.Value
	if err := in.Unpack("conditional", args, "*values", &values, "when?", &when); err != nil {
		return nil, err
	}
	condition, err := of(in).toCondition(when)
	c := &conditional{flatten(values)}
	for i := range c.choices {
		c.choices[i].when = condition
	}
	return c, err
}

func (*conditional) Type() *interp.Class { return conditionalType }

func (c *conditional) items() interp.Tuple {
	items := make(interp.Tuple, len(c.choices))
	for i, one := range c.choices {
		items[i] = &conditionalValue{one}
	}
	return items
}

func (c *conditional) Len() int { return len(c.choices) }

func (c *conditional) Iter(*interp.Interp) (interp.Iterator, error) {
	return interp.IterSlice(c.items()), nil
}

func (c *conditional) GetItem(in *interp.Interp, key interp.Value) (interp.Value, error) {
	return in.GetItem(c.items(), key)
}

// A conditionalValue is an element of a conditional.
type conditionalValue struct{ choice }

var conditionalValueType = interp.NewType("ConditionalValue")

func (*conditionalValue) Type() *interp.Class { return conditionalValueType }

func (c *conditionalValue) Str(in *interp.Interp) (string, error) { return in.ToStr(c.value) }

func (c *conditionalValue) GetAttr(in *interp.Interp, name string) (interp.Value, error) {
	switch {
	case name == "value":
		return c.value, nil
	case name != "when":
		return nil, nil
	case c.when.never:
		return interp.None, nil
	}
	return of(in).abstract(c.when.spec), nil
}

func flatten(items []interp.Value) []choice {
	choices := make([]choice, 0, len(items))
	for _, item := range items {
		switch c := item.(type) {
		case *conditional:
			choices = append(choices, c.choices...)
		case *conditionalValue:
			choices = append(choices, c.choice)
		default:
			choices = append(choices, choice{value: item})
		}
	}
	return choices
}

func plain(choices []choice) interp.Tuple {
	values := make(interp.Tuple, len(choices))
	for i, c := range choices {
		values[i] = c.value
	}
	return values
}
