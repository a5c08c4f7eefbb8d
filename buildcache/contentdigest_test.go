package buildcache_test

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"rcache/buildcache"
	"rcache/buildcache/internal/entrytest"
	"rcache/spec"
)

// A builtTree is a package as one home has built it, with two builds of one tool among its dependencies.
type builtTree struct {
	entrytest.Fixture
	pkg                             buildcache.Package
	root, own, lib, tool, otherTool string
}

// buildIn gives every node a hash that depends on the home.
func buildIn(t *testing.T, home string) builtTree {
	f := entrytest.New(t, t.TempDir())
	lib := f.Tree("lib@1 home="+home, "")
	tool := f.Tree("tool@1 home="+home, "")
	otherTool := f.Needing("tool@2", lib)
	b := builtTree{Fixture: f, pkg: f.Needing("app@1", f.Needing("between@1", otherTool), lib, tool)}
	b.root = "/" + home + "/_rcpad_/_rcpad_"
	locate := func(n *spec.Node) string { return b.root + "/" + buildcache.RefOf(n).Folder() }
	b.own, b.lib = locate(b.pkg.Node), locate(lib.Node)
	b.tool, b.otherTool = locate(tool.Node), locate(otherTool.Node)
	b.pkg.Prefixes = append(buildcache.PrefixesOf(b.pkg.Node, locate),
		buildcache.Prefix{Role: buildcache.RootPrefix, Path: b.root},
		buildcache.Prefix{Role: buildcache.PaddingPrefix, Path: "/_rcpad_"})
	b.pkg.DigestContent = true

	b.write("file", "plain")
	b.write("copy", "plain")
	b.write("text", "prefix="+b.own+" -L"+b.lib+"/lib "+b.tool+" "+b.root+"\n")
	b.write("binary", "\x00"+b.own+"/share\x00")
	b.write("json", strings.ReplaceAll(b.lib, "/", `\/`))
	b.link("link", b.lib+"/lib")
	b.write("paths.py", "p = '"+b.own+"'")
	b.write("plain.py", "p = 1")
	b.write("__pycache__/paths.cpython-311.pyc", byHash+home[:1]+"digest.c"+b.own)
	b.write("__pycache__/plain.cpython-311.pyc", byTime+home[:1]+"ime\x05\x00\x00\x00c"+b.own)
	return b
}

// The starts of Python's bytecode.
const byTime, byHash = "\xa7\r\r\n\x00\x00\x00\x00", "\xa7\r\r\n\x03\x00\x00\x00"

func (b builtTree) path(name string) string { return filepath.Join(b.pkg.Dir, name) }

func (b builtTree) write(name, content string) {
	b.Check(os.MkdirAll(filepath.Dir(b.path(name)), 0o755), os.WriteFile(b.path(name), []byte(content), 0o644))
}

func (b builtTree) link(name, target string) {
	b.Check(os.RemoveAll(b.path(name)), os.Symlink(target, b.path(name)))
}

func (b builtTree) hardLink(name, twin string) {
	b.Check(os.Remove(b.path(name)), os.Link(b.path(twin), b.path(name)))
}

func TestContentIsTheSameUnderAnotherHashAndHome(t *testing.T) {
	first, second := buildIn(t, "anna"), buildIn(t, "bert")
	one, other := first.Publish(first.pkg), second.Publish(second.pkg)
	if one.Hash == other.Hash || one.Content.IsZero() || one.Content != other.Content {
		t.Errorf("%s has %s, and %s has %s", one.Ref, one.Content, other.Ref, other.Content)
	}
	if one.Unmoved != nil {
		t.Errorf("unmoved: %q", one.Unmoved)
	}
	first.pkg.DigestContent = false
	if plain := first.Publish(first.pkg); !plain.Content.IsZero() {
		t.Errorf("a push that did not ask has the content %s", plain.Content)
	}
}

func TestContentTellsEveryOtherDifference(t *testing.T) {
	text := func(b builtTree, old, replacement string) {
		content, err := os.ReadFile(b.path("text"))
		b.Check(err)
		b.write("text", strings.Replace(string(content), old, replacement, 1))
	}
	seen := map[string]string{}
	for name, change := range map[string]func(b builtTree){
		"nothing":             func(builtTree) {},
		"a byte":              func(b builtTree) { b.write("file", "plaid") },
		"a byte near a site":  func(b builtTree) { text(b, "-L", "-I") },
		"another dependency":  func(b builtTree) { text(b, b.lib, b.tool) },
		"the tool's twin":     func(b builtTree) { text(b, b.tool, b.otherTool) },
		"a site moved":        func(b builtTree) { text(b, "="+b.own, b.own+"=") },
		"a site gone":         func(b builtTree) { text(b, b.own, "") },
		"a label as text":     func(b builtTree) { text(b, b.own, "package") },
		"an encoding":         func(b builtTree) { b.write("json", b.lib) },
		"a mode":              func(b builtTree) { b.Check(os.Chmod(b.path("file"), 0o755)) },
		"a name":              func(b builtTree) { b.Check(os.Rename(b.path("file"), b.path("fila"))) },
		"an empty folder":     func(b builtTree) { b.Check(os.Mkdir(b.path("empty"), 0o755)) },
		"a link's target":     func(b builtTree) { b.link("link", b.lib+"/lib64") },
		"a link for a file":   func(b builtTree) { b.link("copy", "plain") },
		"a hard link":         func(b builtTree) { b.hardLink("copy", "file") },
		"a source's digest":   func(b builtTree) { b.write("__pycache__/plain.cpython-311.pyc", byHash+"12345678c") },
		"that digest, again":  func(b builtTree) { b.write("__pycache__/plain.cpython-311.pyc", byHash+"87654321c") },
		"the source, on time": func(b builtTree) { b.Check(os.Chtimes(b.path("plain.py"), time.Time{}, stampedTime)) },
	} {
		b := buildIn(t, "anna")
		change(b)
		content := b.Publish(b.pkg).Content.String()
		if earlier, isSeen := seen[content]; isSeen {
			t.Errorf("%q and %q give the same content", name, earlier)
		}
		seen[content] = name
	}
	// Binary data keeps the length of a path, so there a longer root shows.
	longer := buildIn(t, "annabel")
	if name, isSeen := seen[longer.Publish(longer.pkg).Content.String()]; isSeen {
		t.Errorf("a longer root and %q give the same content", name)
	}
}

// stampedTime is what the letters "aime" say in the header of plain.py's bytecode.
var stampedTime = time.Unix('a'|'i'<<8|'m'<<16|'e'<<24, 0)

func TestUnmovedNamesWhatNoInstallChanges(t *testing.T) {
	compress := func(text string) string {
		var out bytes.Buffer
		w := gzip.NewWriter(&out)
		_, _ = w.Write([]byte(strings.Repeat("filling ", 50) + text))
		_ = w.Close()
		return out.String()
	}
	b := buildIn(t, "anna")
	hash := b.pkg.Node.Hash[:8]
	b.write("a-hash", strings.Repeat(".", 64<<10-3)+hash)
	b.write("b-capitals", "#define "+strings.ToUpper(hash)+"_H")
	b.link("c-relative", "../"+filepath.Base(b.lib))
	b.write("d-"+hash, "")
	b.write("e-hash.gz", compress(hash))
	b.write("f-root.gz", compress(b.root))
	b.write("g-piece", "pad_/_rcpad_/ap")
	b.write("harmless.gz", compress("nothing"))
	b.write("halves", hash[:4]+b.own+hash[4:])
	want := []string{"a-hash", "b-capitals", "c-relative", "d-" + hash, "e-hash.gz", "f-root.gz", "g-piece"}
	if got := b.Publish(b.pkg).Unmoved; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
