package stdlib

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	py "rcache/internal/python/interp"
)

var (
	splitResultType = urlResult("urllib.parse.SplitResult", "scheme", "netloc", "path", "query", "fragment")
	parseResultType = urlResult("urllib.parse.ParseResult", "scheme", "netloc", "path", "params", "query", "fragment")
)

func urlResult(class string, names ...string) *py.Class {
	return py.NewType(class, py.TupleType).Define(func() py.Members {
		return merge(itemGetters(names), lacking(class, "hostname port username password geturl _replace"))
	})
}

func defineURLParse(m module) {
	m.functions(functions{
		"urlsplit": unary("url", func(_ call, s string) (py.Value, error) {
			u := splitURL(s)
			return py.NewInstance(splitResultType, py.StrTuple(u.scheme, u.host, u.path, u.query, u.fragment)), nil
		}),
		"urlparse": unary("url", func(_ call, s string) (py.Value, error) {
			u := splitURL(s)
			name, params, _ := strings.Cut(basename(u.path), ";")
			path := strings.TrimSuffix(u.path, basename(u.path)) + name
			return py.NewInstance(parseResultType, py.StrTuple(u.scheme, u.host, path, params, u.query, u.fragment)), nil
		}),
		"urljoin": binary("base", "url", func(_ call, base, relative string) (py.Value, error) {
			b, baseErr := url.Parse(base)
			r, err := url.Parse(relative)
			if err := cmp.Or(baseErr, err); err != nil {
				return nil, py.ValueError.Errorf("%v", err)
			}
			return py.Str(b.ResolveReference(r).String()), nil
		}),
		"quote": func(c call) (py.Value, error) {
			s, safe := "", "/"
			err := c.unpack("string", &s, "safe?", &safe)
			return py.Str(quoteURL(s, safe)), err
		},
		"quote_plus": binary("string", "safe?", func(_ call, s, safe string) (py.Value, error) {
			return py.Str(strings.ReplaceAll(quoteURL(s, safe+" "), " ", "+")), nil
		}),
		"unquote": unary("string", func(_ call, s string) (py.Value, error) { return py.Str(unquoteURL(s)), nil }),
	})
}

type urlParts struct{ scheme, host, path, query, fragment string }

// splitURL, unlike url.Parse, accepts any text and decodes none of it.
func splitURL(s string) (u urlParts) {
	if scheme, rest, ok := strings.Cut(s, ":"); ok && scheme != "" && !strings.Contains(digits, scheme[:1]) && strings.Trim(scheme, alphanumeric+"+-.") == "" {
		u.scheme, s = strings.ToLower(scheme), rest
	}
	s, u.fragment, _ = strings.Cut(s, "#")
	u.path, u.query, _ = strings.Cut(s, "?")
	if rest, ok := strings.CutPrefix(u.path, "//"); ok {
		u.host, _, _ = strings.Cut(rest, "/")
		u.path = rest[len(u.host):]
	}
	return u
}

func quoteURL(s, safe string) string {
	safe += alphanumeric + "_.-~"
	var b strings.Builder
	for _, c := range []byte(s) {
		if strings.IndexByte(safe, c) >= 0 {
			b.WriteByte(c)
		} else {
			fmt.Fprintf(&b, "%%%02X", c)
		}
	}
	return b.String()
}

// unquoteURL leaves a malformed escape as it is.
func unquoteURL(s string) string {
	parts := strings.Split(s, "%")
	for i := 1; i < len(parts); i++ {
		parts[i] = "%" + parts[i]
		if decoded, err := url.PathUnescape(parts[i]); err == nil {
			parts[i] = decoded
		}
	}
	return strings.ToValidUTF8(strings.Join(parts, ""), "\uFFFD")
}
