package interp

import "strings"

// interpolation is one use of the % operator on a str or bytes.
type interpolation struct {
	cursor
	isBytes bool
	args    []Value
	mapping Value // the right operand, if directives may name its keys
}

func (in *Interp) percent(format, operand Value) (Value, error) {
	text, ok := asText(format)
	if !ok {
		return NotImplemented, nil
	}
	p := interpolation{cursor: cursor{text}, isBytes: implements[Bytes](format), args: []Value{operand}}
	switch native := Unwrap(operand).(type) {
	case Tuple:
		p.args = native
	case Str:
	default:
		if implements[ItemGetter](native) || special(operand, "__getitem__") != nil {
			p.mapping = operand
		}
	}
	var b strings.Builder
	for found := true; found; {
		text, p.rest, found = strings.Cut(p.rest, "%")
		err := in.write(&b, text)
		if found && err == nil {
			if text, err = p.directive(in); err == nil {
				err = in.write(&b, text)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	if len(p.args) > 0 && p.mapping == nil {
		return nil, TypeError.Errorf("not all arguments converted during string formatting")
	}
	return textLike(format, b.String()), nil
}

func (p *interpolation) nextArg() (Value, error) {
	if len(p.args) == 0 {
		return nil, TypeError.Errorf("not enough arguments for format string")
	}
	v := p.args[0]
	p.args = p.args[1:]
	return v, nil
}

// directive expands what follows a percent sign.
func (p *interpolation) directive(in *Interp) (string, error) {
	if p.accept("%") != 0 {
		return "%", nil
	}
	if p.accept("(") != 0 {
		if err := p.selectKey(in); err != nil {
			return "", err
		}
	}
	spec, err := p.parseSpec(in)
	if err != nil {
		return "", err
	}
	v, err := p.nextArg()
	if err != nil {
		return "", err
	}
	if spec.verbIn("diuoxXeEfFgG") {
		return in.percentNumber(v, spec)
	}
	if spec.fill = " "; spec.align != '<' {
		spec.align = '>'
	}
	return p.text(in, v, spec)
}

func (p *interpolation) selectKey(in *Interp) error {
	key, rest, closed := strings.Cut(p.rest, ")")
	switch {
	case p.mapping == nil:
		return TypeError.Errorf("format requires a mapping")
	case !closed:
		return ValueError.Errorf("incomplete format key")
	}
	v, err := in.GetItem(p.mapping, Str(key))
	p.rest, p.args = rest, []Value{v}
	return err
}

func (p *interpolation) parseSpec(in *Interp) (spec formatSpec, err error) {
	rest := strings.TrimLeft(p.rest, "-+ #0")
	flags := p.rest[:len(p.rest)-len(rest)]
	p.rest = rest
	if spec.width, err = p.count(in); err != nil {
		return spec, err
	}
	switch {
	case strings.Contains(flags, "-") || spec.width < 0:
		spec.align, spec.width = '<', max(spec.width, -spec.width)
	case strings.Contains(flags, "0"):
		spec.align, spec.fill = '=', "0"
	}
	if strings.Contains(flags, "+") {
		spec.sign = '+'
	} else if strings.Contains(flags, " ") {
		spec.sign = ' '
	}
	spec.alternate = strings.Contains(flags, "#")
	if spec.precision = -1; p.accept(".") != 0 {
		if spec.precision, err = p.count(in); err != nil {
			return spec, err
		}
		spec.precision = max(spec.precision, 0)
	}
	if p.accept("hlL"); p.rest == "" {
		return spec, ValueError.Errorf("incomplete format")
	}
	spec.verb = p.next()
	return spec, nil
}

// count reads a width or precision, which "*" takes from the arguments.
func (p *interpolation) count(in *Interp) (int, error) {
	if p.accept("*") == 0 {
		return max(p.number(), 0), nil
	}
	v, err := p.nextArg()
	if err != nil {
		return 0, err
	}
	return in.Index(v)
}

func (p *interpolation) text(in *Interp, v Value, spec formatSpec) (string, error) {
	s, isText := asText(Unwrap(v))
	var err error
	switch {
	case spec.verb == 'c' && !isText:
		return in.formatChar(v, spec)
	case spec.verb == 'c':
		if spec.precision = -1; Str(s).Len() != 1 {
			err = TypeError.Errorf("%%c requires int or char")
		}
	case p.isBytes && spec.verbIn("sb"):
		if !IsInstance(v, BytesType) {
			err = needBytes(v)
		}
	case spec.verbIn("sra"):
		s, err = in.convert(v, spec.verb)
	default:
		err = ValueError.Errorf("unsupported format character '%c' (%#x)", spec.verb, spec.verb)
	}
	if err != nil {
		return "", err
	}
	return in.formatStr(s, spec)
}

func (in *Interp) percentNumber(v Value, spec formatSpec) (string, error) {
	n := asNumber(v)
	f, isFloat := n.(Float)
	var err error
	switch {
	case n == nil && !isIndex(v):
		return "", TypeError.Errorf("%%%c format: a real number is required, not %s", spec.verb, TypeName(v))
	case isFloat && spec.verbIn("diu"):
		n, err = floatToInt(float64(f))
	case !isFloat || spec.verbIn("oxX"):
		n, err = in.integer(v)
	}
	switch {
	case err != nil:
		return "", err
	case spec.verbIn(floatVerbs):
		return in.formatFloat(n, spec)
	}
	return in.formatDigits(n, spec)
}
