package spec

import (
	"fmt"
	"slices"
)

// Toolchains returns the constraints that "%name" stands for, or nil if name is not a toolchain.
type Toolchains func(name string) *Spec

// Parse is [Parse] with each toolchain spelt out. Options that follow one belong to the package.
func (t Toolchains) Parse(text string) (*Spec, error) {
	p := parser{text: text, toolchains: t}
	return p.oneSpec()
}

// ParseArgs is [ParseArgs] with each toolchain spelt out.
func (t Toolchains) ParseArgs(args []string) ([]*Spec, error) {
	p := parser{text: joinArgs(args), toolchains: t}
	return p.allSpecs()
}

// toolchain reads the name of a toolchain if one comes next, and otherwise reads nothing.
func (p *parser) toolchain() (name string, constraints *Spec) {
	if p.toolchains == nil {
		return "", nil
	}
	start := p.pos
	p.more()
	name = p.word(isNameByte)
	namesVirtual := p.peek() == '=' || p.peek() == ','
	if !namesVirtual {
		constraints = p.toolchains(name)
	}
	if constraints == nil {
		p.pos = start
	}
	return name, constraints
}

// applyToolchain adds the constraints of a toolchain to s.
func (p *parser) applyToolchain(s *Spec, name string, constraints *Spec, propagate bool) error {
	if p.more() && p.peek() == '@' {
		return fmt.Errorf("%s is a toolchain, which takes no version", name)
	}
	// The parser goes on changing s in place, so s must share no list with the toolchain.
	own := *constraints
	own.Variants = slices.Clone(own.Variants)
	own.Flags = slices.Clone(own.Flags)
	own.Edges = slices.Clone(own.Edges)
	for i := range own.Edges {
		own.Edges[i].Propagate = own.Edges[i].Propagate || propagate
	}
	both, err := s.Constrain(&own)
	if err != nil {
		return fmt.Errorf("toolchain %s: %w", name, err)
	}
	*s = *both
	return nil
}
