package stdlib

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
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
			parts := py.StrTuple(u.scheme, u.host, path, params, u.query, u.fragment)
			return py.NewInstance(parseResultType, parts), nil
		}),
		"urljoin": binary("base", "url", func(_ call, base, link string) (py.Value, error) {
			return py.Str(joinURL(base, link)), nil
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
func isScheme(s string) bool {
	return s != "" && !strings.Contains(digits, s[:1]) && strings.Trim(s, alphanumeric+"+-.") == ""
}

func splitURL(s string) (u urlParts) {
	if scheme, rest, ok := strings.Cut(s, ":"); ok && isScheme(scheme) {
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

func (u urlParts) String() string {
	s := u.path
	if u.host != "" || u.scheme == "file" {
		s = "//" + u.host + s
	}
	if u.scheme != "" {
		s = u.scheme + ":" + s
	}
	if u.query != "" {
		s += "?" + u.query
	}
	if u.fragment != "" {
		s += "#" + u.fragment
	}
	return s
}

// joinURL resolves a link, and quotes nothing.
func joinURL(base, link string) string {
	b, u := splitURL(base), splitURL(link)
	switch {
	case link == "":
		return base
	case base == "" || u.scheme != "" && u.scheme != b.scheme:
		return link
	case u.host != "":
	case u.path == "":
		u.path, u.query = b.path, cmp.Or(u.query, b.query)
	default:
		folder, _ := path.Split(b.path)
		joined := path.Clean(JoinPath("/", folder, u.path))
		if last := basename(u.path); last == "" || last == "." || last == ".." {
			joined = JoinPath(joined, "")
		}
		if b.host == "" && !path.IsAbs(JoinPath(folder, u.path)) {
			joined = joined[1:]
		}
		u.path = joined
	}
	u.scheme, u.host = b.scheme, cmp.Or(u.host, b.host)
	return u.String()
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
