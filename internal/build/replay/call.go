package replay

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"rcache/internal/python/world"
)

// A part is one thing that a call depends on, masked.
type part struct {
	kind  partKind
	label string // may be stored in the clear, or is ""
	value string
}

type partKind string

const (
	pathPart     partKind = "path"
	argumentPart partKind = "argument"
	variablePart partKind = "variable"
	stampPart    partKind = "file" // the state of a file outside the build
)

// stored is all that a record keeps of a part. Its digest is too short to confirm a guess at a secret.
func (p part) stored() string {
	const digits = 4
	return string(p.kind) + " " + digestOf(p.value)[:digits] + " " + p.label
}

// A maskedCall is the same for two builds that do the same.
type maskedCall struct {
	name  string
	what  string // for a person
	parts []part
}

func (c maskedCall) digest() string {
	texts := []string{c.name}
	for _, p := range c.parts {
		texts = append(texts, string(p.kind), p.value)
	}
	return digestOf(texts...)
}

// key names a question. One about the build's own files has an answer only until the next change.
func (c maskedCall) key(z zone, changes int) string {
	if z != own {
		return c.digest()
	}
	return digestOf(c.digest(), strconv.Itoa(changes))
}

func (m *masks) maskCall(call world.Call) maskedCall {
	masked := maskedCall{name: call.Name, what: call.Name}
	for _, path := range call.Paths {
		masked.parts = append(masked.parts, part{kind: pathPart, value: m.mask(path)})
	}
	if call.Name == world.RunProgram {
		masked.what += " " + filepath.Base(readable(masked.parts[1].value))
	} else if len(call.Paths) > 0 {
		masked.what += " " + filepath.Base(readable(masked.parts[0].value))
	}
	masked.what = strings.ToValidUTF8(masked.what, "?")
	for _, argument := range call.Args {
		p := part{kind: argumentPart, value: m.mask(argument)}
		if call.Name == world.RunProgram {
			p.label = optionName(argument)
		}
		masked.parts = append(masked.parts, p)
	}
	variables := m.ownVariables(call.Env)
	for _, variable := range variables {
		name, _, _ := strings.Cut(variable, "=")
		masked.parts = append(masked.parts, part{variablePart, strings.ToValidUTF8(name, "?"), m.mask(variable)})
	}
	if call.Changes {
		masked.parts = append(masked.parts, m.stampsOf(call, variables)...)
	}
	return masked
}

// optionName returns the name of an option such as --with-x=VALUE or -DX=VALUE, and "" for any other argument.
func optionName(argument string) string {
	const longest = 60
	name, _, hasValue := strings.Cut(argument, "=")
	isOption := strings.HasPrefix(name, "--") || hasValue && strings.HasPrefix(name, "-D")
	if !isOption || len(name) > longest {
		return ""
	}
	return strings.ToValidUTF8(name, "?")
}

// ownVariables leaves out what the build got from its caller, which no hash covers either.
// The common tools on the caller's PATH are among the facts.
func (m *masks) ownVariables(env []string) (variables []string) {
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		inherited, isInherited := m.Inherited[name]
		switch {
		case isInherited && value == inherited:
			variable = name
			if name != "PATH" {
				continue
			}
		case isInherited && name == "PATH" && strings.HasSuffix(value, ":"+inherited):
			variable = strings.TrimSuffix(variable, inherited) + maskStart + name + maskEnd
		}
		variables = append(variables, variable)
	}
	// The last of two with one name counts.
	slices.SortStableFunc(variables, func(a, b string) int {
		nameA, _, _ := strings.Cut(a, "=")
		nameB, _, _ := strings.Cut(b, "=")
		return strings.Compare(nameA, nameB)
	})
	return variables
}

// differenceFrom says how a call is not the one in a record.
func (c maskedCall) differenceFrom(earlier Change) string {
	if c.what != earlier.What {
		return fmt.Sprintf("its recipe now has the step %q where it had %q", c.what, earlier.What)
	}
	var stored []string
	for _, p := range c.parts {
		stored = append(stored, p.stored())
	}
	for i, p := range c.parts {
		if !slices.Contains(earlier.Parts, stored[i]) {
			return fmt.Sprintf("the step %q %s", c.what, c.novelty(p))
		}
	}
	for _, p := range earlier.Parts {
		if fields := strings.SplitN(p, " ", 3); len(fields) == 3 && !slices.Contains(stored, p) {
			if fields[2] == "" {
				return fmt.Sprintf("the step %q has one %s less", c.what, fields[0])
			}
			return fmt.Sprintf("the step %q no longer has the %s %s", c.what, fields[0], fields[2])
		}
	}
	return fmt.Sprintf("the step %q has other arguments, or has them in another order", c.what)
}

// novelty describes a part that the earlier call did not have. It shows no value that a log would not.
func (c maskedCall) novelty(p part) string {
	const longest = 200
	text := readable(p.value)
	switch {
	case p.kind == variablePart:
		return "has another value for " + p.label
	case p.kind == stampPart:
		path, _, _ := strings.Cut(text, "\n")
		return "uses " + path + ", which has changed"
	case p.kind == argumentPart && c.name == world.Write:
		return "writes something else"
	case p.kind == argumentPart && strings.HasPrefix(text, world.Redirection):
		return "has another input or output"
	case p.kind == argumentPart && c.name != world.RunProgram:
		return "has another argument"
	}
	return fmt.Sprintf("now has the %s %q", p.kind, text[:min(len(text), longest)])
}
