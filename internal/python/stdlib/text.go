package stdlib

import (
	"fmt"
	"slices"
	"strings"

	py "rcache/internal/python/interp"
	"rcache/internal/python/regex"
)

const (
	lowercase    = "abcdefghijklmnopqrstuvwxyz"
	uppercase    = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits       = "0123456789"
	alphanumeric = lowercase + uppercase + digits
)

var templateType = py.NewType("string.Template").Define(func() py.Members {
	return methods[*py.Instance]{
		"__init__": unaryMethod("template", func(t *py.Instance, _ call, text string) (py.Value, error) {
			t.Attrs.SetStr("template", py.Str(text))
			return nil, nil
		}),
		"substitute":      substitute,
		"safe_substitute": substitute,
	}.members()
})

func defineString(m module) {
	m.classes(templateType)
	m.values(py.Members{
		"ascii_lowercase": py.Str(lowercase), "ascii_uppercase": py.Str(uppercase),
		"ascii_letters": py.Str(lowercase + uppercase),
		"digits":        py.Str(digits),
		"hexdigits":     py.Str(digits + "abcdefABCDEF"),
		"whitespace":    py.Str(" \t\n\r\v\f"),
		"punctuation":   py.Str("!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"),
	})
}

func substitute(t *py.Instance, c call) (py.Value, error) {
	values, err := toDict(c.in, c.Args)
	if err != nil {
		return nil, err
	}
	re, err := compiled(c.in, `\$(?:\$|([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\}|)`, regex.ASCII)
	if err != nil {
		return nil, err
	}
	template, _ := py.AsStr(t.Attrs.GetStr("template"))
	return str(re.Replace(template, 0, func(m *regex.Match) (string, error) {
		whole, _ := m.Group(0)
		name := strings.Trim(whole, "${}")
		switch v := values.GetStr(name); {
		case whole == "$$":
			return "$", nil
		case v != nil:
			return c.in.ToStr(v)
		case c.name == "safe_substitute":
			return whole, nil
		case name == "":
			return "", py.ValueError.Errorf("invalid placeholder in string")
		}
		return "", py.KeyError.New(py.Str(name))
	}))
}

func defineTextwrap(m module) {
	m.functions(functions{
		"dedent": unary("text", func(_ call, text string) (py.Value, error) { return py.Str(dedent(text)), nil }),
		"indent": binary("text", "prefix", func(c call, text, prefix string) (py.Value, error) {
			if err := c.in.Alloc(strings.Count(text, "\n")+1, len(prefix)); err != nil {
				return nil, err
			}
			var b strings.Builder
			for line := range strings.Lines(text) {
				if strings.TrimSpace(line) != "" {
					b.WriteString(prefix)
				}
				b.WriteString(line)
			}
			return py.Str(b.String()), nil
		}),
	})
}

func dedent(text string) string {
	lines := strings.Split(text, "\n")
	var margins [][]byte
	for i, line := range lines {
		if rest := strings.TrimLeft(line, " \t"); rest == "" {
			lines[i] = ""
		} else {
			margins = append(margins, []byte(line[:len(line)-len(rest)]))
		}
	}
	margin := string(sharedPrefix(margins))
	for i, line := range lines {
		lines[i] = strings.TrimPrefix(line, margin)
	}
	return strings.Join(lines, "\n")
}

func defineShlex(m module) {
	m.functions(functions{
		"quote": unary("s", func(_ call, s string) (py.Value, error) { return py.Str(ShellQuote(s)), nil }),
		"split": unary("s", func(_ call, s string) (py.Value, error) {
			words, err := shellSplit(s)
			return py.StrList(words), err
		}),
		"join": unary("split_command", func(_ call, words []string) (py.Value, error) {
			return py.Str(ShellJoin(words)), nil
		}),
	})
}

// ShellQuote is shlex.quote.
func ShellQuote(s string) string {
	if s != "" && strings.Trim(s, alphanumeric+"_@%+=:,./-") == "" {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'"'"'`) + "'"
}

// ShellJoin is shlex.join.
func ShellJoin(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = ShellQuote(word)
	}
	return strings.Join(quoted, " ")
}

// shellSplit is shlex.split. Its error is a ValueError.
func shellSplit(s string) (words []string, err error) {
	var word []byte // nil between words
	var quote byte
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '\\' && quote != '\'':
			if i++; i == len(s) {
				return nil, py.ValueError.Errorf("No escaped character")
			}
			if quote == '"' && s[i] != '"' && s[i] != '\\' {
				word = append(word, c)
			}
			word = append(word, s[i])
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '\'' || c == '"'):
			quote, word = c, slices.Grow(word, 1)
		case quote != 0 || strings.IndexByte(" \t\r\n", c) < 0:
			word = append(word, c)
		case word != nil:
			words, word = append(words, string(word)), nil
		}
	}
	if quote != 0 {
		return nil, py.ValueError.Errorf("No closing quotation")
	}
	if word != nil {
		words = append(words, string(word))
	}
	return words, nil
}

// configParserType is enough of ConfigParser to write a file.
var configParserType = py.NewType("configparser.ConfigParser", py.DictType).Define(func() py.Members {
	const others = "get set items read read_file read_string sections add_section has_section has_option options"
	return merge(methods[*py.Dict]{"write": unaryMethod("fp", writeConfig)}.members(), lacking("ConfigParser", others))
})

func defineConfigParser(m module) { m.classes(configParserType) }

func writeConfig(sections *py.Dict, c call, f py.Value) (py.Value, error) {
	var b strings.Builder
	for section, v := range sections.All() {
		name, err := textOf(false, section)
		if err != nil {
			return nil, err
		}
		options, err := toDict(c.in, c.with(v).Args)
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(&b, "[%s]\n", name)
		for option, value := range options.All() {
			pair, err := c.in.Strings(py.Tuple{option, value})
			if err != nil {
				return nil, err
			}
			fmt.Fprintf(&b, "%s = %s\n", strings.ToLower(pair[0]), strings.ReplaceAll(pair[1], "\n", "\n\t"))
		}
		b.WriteByte('\n')
	}
	_, err := c.in.CallMethod(f, "write", py.Str(b.String()))
	return nil, err
}
