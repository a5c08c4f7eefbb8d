package relocate_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rcache/relocate"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

// scan hands content to a scanner in parts of the given size, last part first.
func scan(content []byte, partSize int, prefixes ...relocate.Prefix) (*relocate.File, error) {
	scanner, err := relocate.NewScanner(prefixes)
	if err != nil {
		return nil, err
	}
	s := scanner.Start(bytes.NewReader(content), int64(len(content)), true)
	for i, part := range slices.Backward(slices.Collect(slices.Chunk(content, partSize))) {
		if err := s.Add(part, int64(i*partSize)); err != nil {
			return nil, err
		}
	}
	s.SearchCompressed()
	file, _ := s.Finish()
	return file, nil
}

// move relocates content from one ordinary prefix to another.
func move(content, from, to string) (string, error) {
	file, err := scan([]byte(content), relocate.MinPart, relocate.Prefix{Path: from})
	if err != nil {
		return "", err
	}
	return relocate.Move{From: []string{from}, To: []string{to}}.Text(content, file)
}

func TestPrefixIsFoundOnlyWhereItIsAPath(t *testing.T) {
	for _, c := range []struct{ in, want string }{
		{"/opt/foo", "/new"},
		{"-L/opt/foo/lib -I/opt/foo/include", "-L/new/lib -I/new/include"},
		{`p="/opt/foo":/opt/foo;${DESTDIR}/opt/foo`, `p="/new":/new;${DESTDIR}/new`},
		{"See /opt/foo. Or file:///opt/foo/x", "See /new. Or file:///new/x"},
		{"/opt/foobar /opt/foo-2 /opt/foo.d", "/opt/foobar /opt/foo-2 /opt/foo.d"},
		{"/home/opt/foo ../opt/foo", "/home/opt/foo ../opt/foo"},
		{"\x00/opt/foo/lib\x00/opt/foobar/lib\x00", "\x00/////new/lib\x00/opt/foobar/lib\x00"},
		{"\x00/opt/foo/a/opt/foo/b", "\x00/////new/a/////new/b"},
	} {
		if got, err := move(c.in, "/opt/foo", "/new"); got != c.want || err != nil {
			t.Errorf("%q became %q, %v; want %q", c.in, got, err, c.want)
		}
	}
}

func TestLongerPathFitsTextButNotBinaryData(t *testing.T) {
	if got, err := move("x=/opt/foo\n", "/opt/foo", "/a/longer/one"); got != "x=/a/longer/one\n" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	_, err := move("\x00/opt/foo\x00", "/opt/foo", "/a/longer/one")
	if misfit, ok := errors.AsType[*relocate.FitError](err); !ok || misfit.Excess != 5 {
		t.Errorf("got %v; want an excess of 5", err)
	}
}

func TestScriptWithBinaryPayloadKeepsItsOffsets(t *testing.T) {
	const from, payload = "/opt/a/rather/long/prefix", "\nPK\x03\x04\x00\x00"
	got, err := move("#!"+from+"/bin/python -u"+payload, from, "/new")
	want := "#!/new/bin/python -u" + strings.Repeat(" ", len(from)-len("/new")) + payload
	if got != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestPlanThatContradictsItselfIsRefused(t *testing.T) {
	m := relocate.Move{From: []string{"/old"}, To: []string{"/new"}}
	withSpan := func(kind relocate.SpanKind, text string) relocate.File {
		spans := []relocate.Span{{Kind: kind, Text: []byte(text)}}
		return relocate.File{Kind: relocate.Binary, Sites: []relocate.Site{{0, 0}}, Spans: spans}
	}
	for name, f := range map[string]relocate.File{
		"unknown prefix":     {Kind: relocate.Text, Sites: []relocate.Site{{0, 1}}},
		"negative offset":    {Kind: relocate.Text, Sites: []relocate.Site{{-1, 0}}},
		"overlapping sites":  {Kind: relocate.Text, Sites: []relocate.Site{{0, 0}, {2, 0}}},
		"unknown kind":       {Kind: "future", Sites: []relocate.Site{{0, 0}}},
		"site past its span": withSpan(relocate.RPath, "/o"),
		"unknown span":       withSpan("future", "/old"),
		"unknown encoding":   {Kind: relocate.Text, Encodings: map[int64]relocate.Encoding{0: "future"}},
	} {
		if _, err := m.Edits(&f); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

// Prefixes are put around the seams between parts, where a scanner or a writer
// that works on parts would lose them.
func TestMoveInPartsEqualsPlainReplacement(t *testing.T) {
	from := []string{
		"/build/root/lib-1.0-abcdefgh",
		"/build/root/lib-1.0-abcdefgh/sub-2-ijklmnop",
		"/" + strings.Repeat("padding/", 40) + "x",
	}
	var prefixes []relocate.Prefix
	for _, path := range from {
		prefixes = append(prefixes, relocate.Prefix{Path: path, Unique: true})
	}
	rapid.Check(t, func(t *rapid.T) {
		binary := rapid.Bool().Draw(t, "binary")
		content := bytes.Repeat([]byte(" "), 2*relocate.MinPart+rapid.IntRange(1, 900).Draw(t, "rest"))
		for range rapid.IntRange(1, 8).Draw(t, "sites") {
			at := relocate.MinPart*rapid.IntRange(0, 2).Draw(t, "seam") + rapid.IntRange(-800, 400).Draw(t, "near")
			copy(content[min(max(at, 0), len(content)):], rapid.SampledFrom(from).Draw(t, "path"))
		}
		to, pairs := make([]string, len(from)), []string{}
		for _, i := range []int{2, 1, 0} {
			longest := 600
			if binary {
				longest = len(from[i]) - 1
			}
			to[i] = "/" + strings.Repeat(fmt.Sprint(i), rapid.IntRange(1, longest).Draw(t, "length"))
			padding := ""
			if binary {
				padding = strings.Repeat("/", len(from[i])-len(to[i]))
				content[relocate.MinPart/2] = 0
			}
			pairs = append(pairs, from[i], padding+to[i])
		}
		want := strings.NewReplacer(pairs...).Replace(string(content))

		var edits relocate.Edits
		file, err := scan(content, relocate.MinPart, prefixes...)
		if file != nil {
			edits, err = relocate.Move{From: from, To: to}.Edits(file)
		}
		if err != nil {
			t.Fatal(err)
		}
		got, written := make([]byte, len(want)), 0
		size := rapid.SampledFrom([]int{relocate.MinPart, relocate.MinPart / 2, 128}).Draw(t, "part")
		for offset := 0; offset < len(content); offset += size {
			out, at := edits.Apply(bytes.Clone(content[offset:min(offset+size, len(content))]), int64(offset))
			copy(got[at:], out)
			written += len(out)
		}
		if string(got) != want || written != len(want) {
			t.Fatalf("wrote %d bytes, want %d; equal: %v", written, len(want), string(got) == want)
		}
	})
}

func Example() {
	const script = "#!/build/python-3.12/bin/python\nDATA = '/build/python-3.12/share'\n"
	scanner, _ := relocate.NewScanner([]relocate.Prefix{{Path: "/build/python-3.12"}})
	scan := scanner.Start(strings.NewReader(script), int64(len(script)), true)
	_ = scan.Add([]byte(script), 0)
	file, _ := scan.Finish()

	move := relocate.Move{From: []string{"/build/python-3.12"}, To: []string{"/sw/python"}}
	moved, _ := move.Text(script, file)
	fmt.Print(moved)
	// Output:
	// #!/sw/python/bin/python
	// DATA = '/sw/python/share'
}

func TestSpacksLauncherGivesWayToTheScriptsOwnLine(t *testing.T) {
	const sbang = "#!/bin/sh /old/bin/sbang\n"
	for in, want := range map[string]string{
		sbang + "#!/old/bin/perl -w\nrun('/old')":       "#!/new/bin/perl -w\nrun('/new')",
		sbang + "--!/old/bin/lua\nrun()":                "#!/new/bin/lua\nrun()",
		sbang + "//!/old/bin/node\nrun()":               "#!/new/bin/node\nrun()",
		sbang + "<?php #!/old/bin/php\n ?><?php run();": "#!/new/bin/php\n<?php run();",
		sbang + "echo hi!\n":                            "#!/bin/sh /new/bin/sbang\necho hi!\n",
	} {
		if got, err := move(in, "/old", "/new"); got != want || err != nil {
			t.Errorf("%q became %q, %v; want %q", in, got, err, want)
		}
	}
}
