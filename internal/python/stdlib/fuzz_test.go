package stdlib_test

import (
	"testing"
	"unicode/utf8"

	"rcache/internal/python/interp"
	"rcache/internal/python/stdlib"
	"rcache/internal/python/syntax"
)

const parsers = `
import datetime, fnmatch, glob, io, json, os.path, pathlib, re, shlex, string, textwrap, urllib.parse as url

def check(a, b):
    assert shlex.split(shlex.join([a, b])) == [a, b]
    assert fnmatch.fnmatch(a, glob.escape(a)) and fnmatch.fnmatch(a + b, glob.escape(a) + "*")
    assert url.unquote(url.quote(a)) == a
    assert json.loads(json.dumps({a: [b]}, indent=1)) == {a: [b]}
    assert "".join(os.path.splitext(a)) == a
    assert os.path.normpath(os.path.normpath(a)) == os.path.normpath(a)
    assert "".join(io.StringIO(a)) == a
    assert textwrap.dedent(textwrap.dedent(a)) == textwrap.dedent(a)
    assert string.Template(a.replace("$", "$$")).substitute() == a
    path = pathlib.PurePath(a, b)
    assert pathlib.PurePath(*path.parts) == path and path.stem + path.suffix == path.name
    for use in (
        lambda: shlex.split(a), lambda: fnmatch.fnmatch(a, b), lambda: json.loads(a),
        lambda: url.urlparse(a), lambda: url.urljoin(a, b), lambda: string.Template(a).substitute(x=b),
        lambda: (path.parents, path.suffixes), lambda: os.path.expandvars(a),
        lambda: os.path.commonpath([a, b]), lambda: re.sub("(a)|(?P<n>b)|", b, a),
        lambda: datetime.date(2020, 1, 2).strftime(b), lambda: datetime.datetime.strptime(a, b),
    ):
        try:
            use()
        except (ValueError, KeyError, re.error):
            pass
`

func FuzzParsersReadWhatWasWrittenAndRefuseTheRest(f *testing.F) {
	f.Add(`a 'b "c' \d`, "[!a-c]*")
	f.Add(`{"a": [1.5e3, null, "\u00e9"]}`, `\1\g<n>\0`)
	f.Add("https://host/a/b.tar.gz;p?q#f", "../%41")
	f.Add("  $x ${x}\r\n\t$$", "//a/./b")
	f.Add("2020_3-Jan 1:05", "%Y_%d-%b %H:%M")
	tree, err := syntax.Parse("parsers.py", []byte(parsers))
	if err != nil {
		f.Fatal(err)
	}
	in := interp.New(interp.Config{Importer: stdlib.Importer(stdlib.Platform{})})
	module, err := in.Load("parsers", &interp.ModuleCode{Tree: tree})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		_, err := in.CallMethod(module, "check", interp.Str(a), interp.Str(b))
		if interp.IsError(err, interp.AssertionError) && !utf8.ValidString(a+" "+b) {
			return // JSON and URLs cannot hold other bytes.
		}
		if err != nil && !interp.IsError(err, interp.Unsupported) {
			t.Error(err)
		}
	})
}
