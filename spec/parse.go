package spec

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Dialect is one of the meanings that Spack has given to "%".
type Dialect uint8

const (
	// Current is the syntax of Spack 1.x: "%gcc +bar" sets +bar on gcc.
	Current Dialect = iota
	// Legacy is the syntax of Spack 0.x: "%" takes a name and a version only,
	// and later options belong to the package. The compiler becomes a direct
	// edge under its package's name, as in Current.
	Legacy
)

// A SyntaxError says where a spec stops making sense.
type SyntaxError struct {
	Text   string
	Offset int // in bytes
	Err    error
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("invalid spec %.200q at column %d: %v", e.Text, e.Offset+1, e.Err)
}

func (e *SyntaxError) Unwrap() error { return e.Err }

// Parse reads one spec. The empty string gives the spec that constrains nothing.
func Parse(text string) (*Spec, error) { return Current.Parse(text) }

// MustParse is Parse for text that is known to be valid.
func MustParse(text string) *Spec { return must(Parse(text)) }

// Parse reads one spec in dialect d.
func (d Dialect) Parse(text string) (*Spec, error) {
	p := parser{text: text, dialect: d}
	return p.oneSpec()
}

// oneSpec reads a text that must hold no more than one spec.
func (p *parser) oneSpec() (*Spec, error) {
	s, err := p.spec()
	if err == nil && p.more() {
		err = errors.New("a second spec starts here, but only one is allowed")
	}
	if err != nil {
		return nil, &SyntaxError{p.text, p.pos, err}
	}
	return s, nil
}

// ParseArgs reads the specs on a command line; one spec may span several arguments.
func ParseArgs(args []string) ([]*Spec, error) {
	p := parser{text: joinArgs(args)}
	return p.allSpecs()
}

func joinArgs(args []string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = requote(arg)
	}
	return strings.Join(words, " ")
}

func (p *parser) allSpecs() ([]*Spec, error) {
	var specs []*Spec
	for p.more() {
		s, err := p.spec()
		if err != nil {
			return nil, &SyntaxError{p.text, p.pos, err}
		}
		specs = append(specs, s)
	}
	return specs, nil
}

// requote puts back the quotes that the shell took from an argument such as cflags="-O2 -g".
func requote(arg string) string {
	p := parser{text: arg}
	if _, ok := p.key(); !ok || !p.more() || p.peek() == '\'' || p.peek() == '"' {
		return arg
	}
	return arg[:p.pos] + quote(arg[p.pos:])
}

type parser struct {
	text       string
	pos        int
	dialect    Dialect
	toolchains Toolchains // may be nil
}

func isSpace(c byte) bool           { return c == ' ' || '\t' <= c && c <= '\r' }
func isIdentifierByte(c byte) bool  { return isWordByte(c) || c == '-' }
func isVirtualListByte(c byte) bool { return isIdentifierByte(c) || c == ',' }
func isValueByte(c byte) bool       { return isRefByte(c) || strings.IndexByte(`+*,:=%^~\`, c) >= 0 }

// more skips white space and reports whether any text is left.
func (p *parser) more() bool {
	p.pos = skip(p.text, p.pos, isSpace)
	return p.pos < len(p.text)
}

func (p *parser) peek() byte {
	if p.pos < len(p.text) {
		return p.text[p.pos]
	}
	return 0
}

func (p *parser) accept(c byte) bool {
	if p.peek() != c {
		return false
	}
	p.pos++
	return true
}

// word takes a run of the class, if it starts with a letter, a digit or "_".
func (p *parser) word(class func(byte) bool) string {
	start := p.pos
	if isWordByte(p.peek()) {
		p.pos = skip(p.text, start, class)
	}
	return p.text[start:p.pos]
}

func (p *parser) spec() (*Spec, error) {
	root := &Spec{}
	if err := p.node(root); err != nil {
		return nil, err
	}
	for p.more() && p.accept('^') {
		e, err := p.edgeHead()
		if err == nil {
			err = p.options(e.Spec, true)
		}
		if err == nil {
			err = root.addEdge(e)
		}
		if err != nil {
			return nil, err
		}
	}
	if p.more() && !isWordByte(p.peek()) && p.peek() != '/' && p.peek() != '*' {
		return nil, fmt.Errorf("unexpected %.1q", p.text[p.pos:])
	}
	return root, nil
}

func (p *parser) node(s *Spec) error {
	if err := p.name(s); err != nil {
		return err
	}
	return p.options(s, true)
}

// name reads [namespace.]name or "*", if one comes next.
func (p *parser) name(s *Spec) error {
	if !p.more() || p.accept('*') {
		return nil
	}
	start := p.pos
	if _, isKey := p.key(); isKey {
		p.pos = start
		return nil
	}
	name := p.word(isNameByte)
	dot := strings.LastIndexByte(name, '.')
	s.Name, s.Namespace = name[dot+1:], name[:max(dot, 0)]
	if dot >= 0 && (s.Name == "" || !isWordByte(s.Name[0])) {
		return fmt.Errorf("a package name must follow the dot in %q", name)
	}
	return nil
}

// options reads what may follow a name, up to the next node that is not the end of one of its % edges.
func (p *parser) options(s *Spec, withEdges bool) error {
	for hasVersion := false; p.more(); {
		var err error
		switch c := p.peek(); {
		case c == '@' && hasVersion:
			return errors.New("a package takes one list of versions: join them with a comma")
		case c == '@':
			hasVersion = true
			err = p.versions(s)
		case c == '+' || c == '~' || c == '-':
			err = p.switchVariant(s)
		case c == '%' && withEdges:
			err = p.directEdge(s)
		case c == '/' && s.Hash == "":
			p.pos++
			s.Hash = p.word(isWordByte)
			if s.Hash == "" {
				return errors.New("a hash must follow /")
			}
		default:
			k, ok := p.key()
			if !ok {
				return nil
			}
			err = p.setting(s, k)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) versions(s *Spec) (err error) {
	p.pos++
	p.more()
	start := p.pos
	for {
		p.versionItem()
		end := p.pos
		if !p.more() || !p.accept(',') {
			p.pos = end
			break
		}
		p.more()
	}
	if p.pos == start {
		return errors.New("a version must follow @")
	}
	if s.Versions, err = ParseVersions(p.text[start:p.pos]); err != nil {
		p.pos = start
	}
	return err
}

// versionItem passes over a version, a range or a git version.
func (p *parser) versionItem() {
	p.accept('=')
	class := isNameByte
	if strings.HasPrefix(p.text[p.pos:], "git.") {
		class = isRefByte
	}
	if isGitVersion(p.word(class)) && p.accept('=') {
		p.word(isNameByte)
	}
	if !p.accept(':') {
		return
	}
	afterColon := p.pos
	if p.word(isNameByte); p.peek() == '=' { // "@1:key=value"
		p.pos = afterColon
	}
}

func (p *parser) switchVariant(s *Spec) error {
	sigil := p.peek()
	p.pos++
	propagate := p.accept(sigil)
	p.more()
	v := BoolVariant(p.word(isNameByte), sigil == '+')
	if v.Name == "" {
		return fmt.Errorf("a variant name must follow %c", sigil)
	}
	v.Propagate = propagate
	return s.addVariant(v)
}

func (s *Spec) addVariant(v Variant) error {
	i, found := s.Variants.index(v.Name)
	if found {
		return fmt.Errorf("variant %s is set twice", v.Name)
	}
	s.Variants = slices.Insert(s.Variants, i, v)
	return nil
}

// A key is the part of "name=", "name:=", "name==" or "name:==" before the value.
type key struct {
	name             string
	exact, propagate bool
}

// key reads a key if one comes next, and otherwise reads nothing.
func (p *parser) key() (key, bool) {
	start := p.pos
	k := key{name: p.word(isNameByte)}
	p.legacySpace()
	k.exact = p.accept(':')
	if k.name == "" || !p.accept('=') {
		p.pos = start
		return k, false
	}
	k.propagate = p.accept('=')
	p.legacySpace()
	return k, true
}

// legacySpace skips the blanks that Spack 0.x allowed around "=".
func (p *parser) legacySpace() {
	if p.dialect == Legacy {
		p.more()
	}
}

func (p *parser) value(k key) (string, error) {
	start := p.pos
	mark := p.peek()
	if mark != '\'' && mark != '"' {
		p.pos = skip(p.text, start, isValueByte)
		if p.pos == start {
			return "", fmt.Errorf("a value must follow %s=", k.name)
		}
		return p.text[start:p.pos], nil
	}
	for i := start + 1; i < len(p.text); i++ {
		if p.text[i] == mark && p.text[i-1] != '\\' {
			p.pos = i + 1
			return strings.ReplaceAll(p.text[start+1:i], `\`+string(mark), string(mark)), nil
		}
	}
	return "", errors.New("this quote is never closed")
}

// setting reads the value of a key and sets the attribute, flags or variant that it names.
func (p *parser) setting(s *Spec, k key) error {
	value, err := p.value(k)
	if err != nil {
		return err
	}
	switch k.name {
	case "arch", "architecture":
		return k.setArch(&s.Arch, value)
	case "platform":
		return k.set(&s.Arch.Platform, value)
	case "os", "operating_system":
		return k.set(&s.Arch.OS, value)
	case "target":
		return k.set(&s.Arch.Target, value)
	case "namespace":
		return k.set(&s.Namespace, value)
	}
	if slices.Contains(FlagNames(), k.name) {
		s.Flags = append(s.Flags, splitFlags(k.name, value, k.propagate)...).sorted()
		return nil
	}
	return s.addVariant(k.variant(value))
}

// setArch reads platform-os-target, or a target alone.
func (k key) setArch(arch *Arch, value string) error {
	parts := strings.Split(value, "-")
	if len(parts) != 3 {
		return k.set(&arch.Target, value)
	}
	for i, field := range []*string{&arch.Platform, &arch.OS, &arch.Target} {
		if err := k.set(field, parts[i]); err != nil {
			return err
		}
	}
	return nil
}

func (k key) set(field *string, value string) error {
	switch {
	case k.propagate:
		return fmt.Errorf("%s cannot be propagated: write = rather than ==", k.name)
	case value == "None":
	case *field != "":
		return fmt.Errorf("%s is set twice", k.name)
	case skip(value, 0, isValueByte) < len(value) || strings.HasPrefix(value, "="):
		return fmt.Errorf("%q is not a valid %s", value, k.name)
	default:
		*field = value
	}
	return nil
}

func (k key) variant(value string) Variant {
	v := Variant{Name: k.name, Kind: Multi}
	values := strings.Split(value, ",")
	slices.Sort(values)
	values = slices.Compact(values)
	switch {
	case len(values) > 1:
		v.Values = values
		v.Exact = k.exact
	case strings.EqualFold(values[0], "true") || strings.EqualFold(values[0], "false"):
		v = BoolVariant(k.name, strings.EqualFold(values[0], "true"))
	case values[0] != "*":
		v.Values = values
		v.Exact = k.exact
	}
	v.Propagate = k.propagate
	return v
}

func (p *parser) directEdge(parent *Spec) error {
	p.pos++
	propagate := p.accept('%')
	if name, constraints := p.toolchain(); constraints != nil {
		return p.applyToolchain(parent, name, constraints, propagate)
	}
	e, err := p.edgeHead()
	switch {
	case err != nil:
	case p.dialect == Current:
		err = p.options(e.Spec, false)
	case p.more() && p.peek() == '@':
		err = p.versions(e.Spec)
	}
	if err != nil {
		return err
	}
	e.Direct = true
	e.Propagate = propagate
	e.Spec.Name = compilerPackage(e.Spec.Name)
	return parent.addEdge(e)
}

// edgeHead reads what follows "^" or "%": attributes, "virtual,virtual=" and a name, each optional.
func (p *parser) edgeHead() (Edge, error) {
	e := Edge{Spec: &Spec{}}
	if p.accept('[') {
		for !p.more() || !p.accept(']') {
			if err := p.edgeAttribute(&e); err != nil {
				return e, err
			}
		}
	}
	if !p.more() {
		return e, errors.New("a dependency must follow ^ or %")
	}
	start := p.pos
	if virtuals := p.word(isVirtualListByte); virtuals != "" && p.accept('=') && isWordByte(p.peek()) {
		e.addVirtuals(virtuals)
	} else {
		p.pos = start
	}
	return e, p.name(e.Spec)
}

func (e *Edge) addVirtuals(list string) {
	e.Virtuals = sortedSet(e.Virtuals, strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' }))
}

func (p *parser) edgeAttribute(e *Edge) error {
	k, ok := p.key()
	if !ok {
		return errors.New("expected deptypes=, virtuals=, when= or ]")
	}
	value, err := p.value(k)
	if err != nil {
		return err
	}
	switch k.name {
	case "deptypes":
		e.Types, err = ParseDepTypes(strings.Split(value, ",")...)
	case "virtuals":
		e.addVirtuals(value)
	case "when":
		e.When, err = p.dialect.Parse(value)
	default:
		err = fmt.Errorf("unknown edge attribute %s: use deptypes, virtuals or when", k.name)
	}
	return err
}
