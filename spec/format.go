package spec

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"rcache/spec/target"
)

// Compiler returns the compiler that n was built with, for C before C++ before
// Fortran, or nil. One of Spack 0.x has only a name and a version.
func (n *Node) Compiler() *Node {
	for _, language := range []string{"c", "cxx", "fortran"} {
		if i := slices.IndexFunc(n.Deps, func(d Dep) bool { return slices.Contains(d.Virtuals, language) }); i >= 0 {
			return n.Deps[i].Node
		}
	}
	if legacy := n.LegacyCompiler(); legacy != nil {
		version, _ := legacy.Versions.Single()
		return &Node{Name: n.LegacyCompilerName(), Version: version}
	}
	return nil
}

// Format fills in a template as Spack's projections have them, such as
// "{name}/{version}-{^mpi.name}-{hash:7}". A backslash keeps the next character
// as it is. prefix, which may be nil, locates a package for {prefix}.
func (n *Node) Format(template string, prefix func(*Node) string) (string, error) {
	var out strings.Builder
	for i := 0; i < len(template); i++ {
		switch c := template[i]; {
		case c == '\\' && i+1 < len(template):
			i++
			out.WriteByte(template[i])
		case c == '{':
			field, _, closed := strings.Cut(template[i+1:], "}")
			if !closed {
				return "", fmt.Errorf("%q has a { that is not closed", template)
			}
			value, err := n.formatField(field, prefix)
			if err != nil {
				return "", fmt.Errorf("{%s} in %q: %w", field, template, err)
			}
			out.WriteString(value)
			i += len(field) + 1
		default:
			out.WriteByte(c)
		}
	}
	return out.String(), nil
}

// formatField reads a sigil such as "@" or "arch=", then "^dependency.", then an attribute.
func (n *Node) formatField(field string, prefix func(*Node) string) (string, error) {
	start := strings.IndexByte(field, '=') + 1
	if strings.IndexAny(field, "@%/") == 0 {
		start = 1
	}
	sigil, attribute := field[:start], field[start:]
	if rest, ok := strings.CutPrefix(attribute, "^"); ok {
		var name string
		name, attribute, _ = strings.Cut(rest, ".")
		dependency := n.Find(name)
		if dependency == nil {
			return "", fmt.Errorf("%s has no dependency %s", n.Short(), name)
		}
		n = dependency
	}
	value, known := n.attribute(attribute, prefix)
	if !known {
		const usual = "name, version, hash:7, compiler.name or architecture"
		return "", fmt.Errorf("%s has no such attribute; try %s", n.Short(), usual)
	}
	if value == "" {
		return "", nil
	}
	return sigil + value, nil
}

func (n *Node) attribute(attribute string, prefix func(*Node) string) (string, bool) {
	first, rest, _ := strings.Cut(attribute, ".")
	first, length, cut := strings.Cut(strings.ToLower(first), ":")
	switch first {
	case "name":
		return n.Name, rest == ""
	case "namespace":
		return n.Namespace, rest == ""
	case "version", "versions":
		return versionAttribute(n.Version, rest)
	case "hash":
		size, err := strconv.ParseUint(length, 10, 8)
		if !cut {
			return n.Hash, rest == ""
		}
		return n.Hash[:min(int(size), len(n.Hash))], err == nil
	case "prefix":
		if prefix == nil {
			return "", false
		}
		return path.Join(prefix(n), strings.ReplaceAll(rest, ".", "/")), true
	case "compiler":
		compiler := n.Compiler()
		switch {
		case compiler == nil:
			return "none", true
		case rest == "":
			return compiler.Name + "@" + compiler.Version.String(), true
		}
		return compiler.attribute(rest, prefix)
	case "compiler_flags":
		return n.Flags.String(), rest == ""
	case "variants":
		return n.variantAttribute(rest)
	case "arch", "architecture":
		return n.Arch.attribute(rest)
	}
	return n.Arch.attribute(cmp.Or(strings.ToLower(attribute), "?"))
}

func versionAttribute(v Version, attribute string) (string, bool) {
	digits, short := strings.CutPrefix(attribute, "up_to_")
	count, err := strconv.ParseUint(digits, 10, 8)
	if !short || err != nil {
		return v.String(), attribute == ""
	}
	parts := v.Components()
	return strings.Join(parts[:min(int(count), len(parts))], "."), true
}

func (n *Node) variantAttribute(attribute string) (string, bool) {
	name, part, _ := strings.Cut(attribute, ".")
	variant, ok := n.Variants.Get(name)
	switch {
	case name == "":
		return strings.TrimSpace(n.Variants.String()), true
	case !ok:
		return "", false
	case part == "value":
		return strings.Join(variant.Values, ","), true
	}
	return variant.String(), part == ""
}

func (a Arch) attribute(attribute string) (string, bool) {
	switch attribute {
	case "":
		return a.String(), true
	case "platform":
		return a.Platform, true
	case "os":
		return a.OS, true
	case "target", "target.name":
		return a.Target, true
	case "target.family":
		t, _ := target.Lookup(a.Target)
		return t.Family().Name, true
	}
	return "", false
}

// The templates by which Spack 1.x and 0.x place a package, unless they are configured otherwise.
const (
	DefaultProjection = "{architecture.platform}-{architecture.target}/{name}-{version}-{hash}"
	LegacyProjection  = "{architecture}/{compiler.name}-{compiler.version}/{name}-{version}-{hash}"
)

// FormatPath is [Node.Format] for a relative path, with each part of the template made a [FileName].
func (n *Node) FormatPath(template string) (string, error) {
	parts := strings.Split(template, "/")
	for i, part := range parts {
		name, err := n.Format(part, nil)
		if err != nil {
			return "", err
		}
		parts[i] = FileName(name)
	}
	return path.Join(parts...), nil
}

// FileName replaces what Spack keeps out of paths, such as the "=" of a git version.
func FileName(text string) string {
	return strings.Map(func(c rune) rune {
		if c < unicode.MaxASCII && (unicode.IsLetter(c) || unicode.IsDigit(c)) || strings.ContainsRune("_+.-", c) {
			return c
		}
		return '_'
	}, text)
}
