package pkgapi

import (
	"regexp"
	"strconv"
	"strings"
	"sync"

	"rcache/internal/python/interp"
)

// formatField matches an escaped character, or {sigil ^dependency. attribute}.
var formatField = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\\(.)|\{([%@/]|[ \w]+=)?(?:\^([^}.]+)\.)?([^}]*)\}`)
})

// formatSpec is Spec.format, with fields such as {name}, {@version}, {/hash:7} and {^mpi.prefix}.
func formatSpec(in *interp.Interp, s *specValue, args interp.Args) (interp.Value, error) {
	format, err := s.Str(in)
	if err != nil || len(args.Pos) == 0 && args.Keyword("format_string") == nil {
		return interp.Str(format), err
	}
	if err := in.Unpack("format", args, "format_string", &format, "**kwargs", nil); err != nil {
		return nil, err
	}
	result := formatField().ReplaceAllStringFunc(format, func(field string) string {
		m := formatField().FindStringSubmatch(field)
		escaped, sigil, dependency, attribute := m[1], m[2], m[3], m[4]
		if escaped != "" || err != nil {
			return escaped
		}
		subject := s
		if dependency != "" {
			if subject = s.find(dependency); subject == nil {
				err = specError.Errorf("%s has no dependency %s", s.name(), dependency)
				return ""
			}
		}
		var value string
		if value, err = subject.formatAttribute(in, strings.ToLower(attribute)); value == "" {
			return ""
		}
		return sigil + value
	})
	return interp.Str(strings.TrimSpace(result)), err
}

func (s *specValue) formatAttribute(in *interp.Interp, attribute string) (_ string, err error) {
	constraints := s.constraints()
	_, isConcrete := constraints.Versions.Concrete()
	var v interp.Value = s
	switch name, length, _ := strings.Cut(attribute, ":"); {
	case name == "hash":
		var args interp.Args
		if n, err := strconv.Atoi(length); err == nil {
			args.Pos = []interp.Value{interp.Int(n)}
		}
		if v, err = dagHash(in, s, args); err != nil {
			return "", err
		}
		return text(in, v)
	case name == "variants":
		var words string
		for _, variant := range constraints.Variants {
			if word := variant.String(); strings.Contains(word, "=") {
				words += " " + word
			} else {
				words = word + words
			}
		}
		return words, nil
	case strings.HasPrefix(name, "version") && len(constraints.Versions) == 0:
		return "", nil
	case name == "version" && !isConcrete:
		attribute = "versions"
	}
	for part := range strings.SplitSeq(attribute, ".") {
		if part == "arch" {
			part = "architecture"
		}
		if _, isMap := interp.Unwrap(v).(*interp.Dict); isMap {
			v, err = in.GetItem(v, interp.Str(part))
		} else {
			v, err = in.GetAttr(v, part)
		}
		if err != nil || interp.IsNone(v) {
			return "", err
		}
	}
	return text(in, v)
}
