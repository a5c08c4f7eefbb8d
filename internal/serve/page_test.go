package serve

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rcache/buildcache"
	"rcache/internal/testenv"
	"rcache/spec"
	"rcache/verify"
)

// A site is a cache and the key that its server trusts.
type site struct {
	testing.TB
	cache *buildcache.Cache
	key   *verify.PrivateKey
	tree  string
}

func newSite(t testing.TB) site {
	s := site{TB: t, key: testenv.Must(verify.GenerateKey()), tree: t.TempDir()}
	s.cache = &buildcache.Cache{Store: newDir(t), Policy: verify.Policy{Trusted: []*verify.PublicKey{s.key.Public()}}}
	must(t, os.WriteFile(filepath.Join(s.tree, "data"), make([]byte, 3<<19), 0o666))
	return s
}

func newNode(name, version string, variants spec.Variants, dependencies ...*spec.Node) *spec.Node {
	arch := spec.Arch{Platform: "linux", OS: "rhel9", Target: "zen3"}
	node := &spec.Node{Name: name, Version: spec.MustVersion(version), Variants: variants, Arch: arch}
	for _, d := range dependencies {
		node.Deps = append(node.Deps, spec.Dep{Node: d, Types: spec.Build | spec.Link})
	}
	return node
}

func (s site) push(node *spec.Node, license string, key *verify.PrivateKey) *spec.Node {
	spec.HashNodes(node)
	pkg := buildcache.Package{Dir: s.tree, Node: node, License: license}
	testenv.Must(s.cache.Push(s.Context(), pkg, key, buildcache.Transfer{}))
	return node
}

// pad adds pointers that can be listed but not read.
func (s site) pad(name string, entries int) {
	folder := s.cache.Store.Location("rcache/v1/entries/" + name)
	must(s, os.MkdirAll(folder, 0o777))
	for i := range entries {
		toBase32 := strings.NewReplacer("0", "w", "1", "x", "8", "y", "9", "z")
		hash := toBase32.Replace(verify.Sum(fmt.Append(nil, name, i)).Hex()[:32])
		must(s, os.WriteFile(fmt.Sprintf("%s/%s-1.%d.json", folder, hash, i%50), nil, 0o666))
	}
}

func TestPageInChromium(t *testing.T) {
	const markup = `<img src=x onerror="window.ran=1"><script>window.ran=1</script>`
	b, s := startBrowser(t), newSite(t)
	zlib := s.push(newNode("zlib-ng", "2.2.4", nil), "Zlib", s.key)
	mpi := newNode("cray-mpich", "8.1.28", nil)
	mpi.External = &spec.External{Prefix: "/opt/cray"}
	variants := func(parallel bool) spec.Variants {
		return spec.Variants{
			spec.SingleVariant("build_type", "Release"),
			spec.BoolVariant("fortran", false),
			spec.BoolVariant("mpi", parallel),
			spec.BoolVariant("shared", true),
		}
	}
	parallel := s.push(newNode("hdf5", "1.14.6", variants(true), mpi, zlib), "BSD-3-Clause", s.key)
	s.push(newNode("hdf5", "1.12.3", variants(false), zlib), "BSD-3-Clause", testenv.Must(verify.GenerateKey()))
	yanked := s.push(newNode("hdf5", "1.10.11", variants(false)), "", s.key)
	publisher := &buildcache.Publisher{Cache: s.cache, Signer: s.key}
	testenv.Must(publisher.Withdraw(t.Context(), buildcache.RefOf(yanked), "corrupts files over 2 GiB"))
	s.push(newNode("py-hdf5plugin", "4.4", nil), "", s.key)
	oddName := s.push(newNode(markup, "1", nil), "", s.key)
	s.push(newNode("odd", "1", spec.Variants{spec.SingleVariant("label", markup)}), markup, s.key)
	s.pad("zfp", 2*pageSize+1)
	for i := range mostPackages {
		s.pad(fmt.Sprint("r-package", i), 1)
	}
	url := start(t, Options{Cache: s.cache, Mirror: newDir(t)})

	b.call("Page.navigate", parameters{"url": url})
	b.awaitText("body", "206 packages · 248 entries", "6 more packages", "rcache build --mirror "+url)
	b.screenshot("start")

	b.search("HDF")
	b.awaitCount("nav li", 2)
	b.awaitText("nav li:first-child", "1.14.6, 1.12.3")
	b.awaitText("article:nth-of-type(1)", "+mpi", "build_type=Release", "1.5 MiB installed",
		"key "+s.key.Public().ID().Short(), "Signature verified",
		"zlib-ng@2.2.4", "cray-mpich@8.1.28", "rcache install --cache "+url+" hdf5/"+parallel.Hash)
	b.awaitText("article:nth-of-type(2)", "Not verified here")
	b.awaitText("article:nth-of-type(3)", "Withdrawn: corrupts files")
	b.awaitCount(".command", 2)
	b.screenshot("package")

	b.click(".dependencies a")
	b.awaitText("#details", "zlib-ng/"+zlib.Hash)
	b.eval("history.back()")
	b.awaitCount("article", 3)
	b.search("hdf5@1.12: +mpi")
	b.awaitCount("article", 1)
	b.awaitText("article", "1.14.6")

	b.search("zfp")
	b.awaitText("article", "cannot be read")
	b.click(".more")
	b.awaitCount("article", 2*pageSize)
	b.awaitText(".more", "1 entry left")

	for _, c := range []struct{ query, place string }{{"/" + oddName.Hash[:8], "h2"}, {"odd", "dd"}} {
		b.search(c.query)
		b.awaitText(c.place, markup)
		if got := b.eval("[window.ran, document.querySelectorAll('body img, body script').length]"); got != "[null,0]" {
			t.Errorf("a recipe's text became markup: %s", got)
		}
	}

	phone := parameters{"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": true}
	b.call("Emulation.setDeviceMetricsOverride", phone)
	dark := []parameters{{"name": "prefers-color-scheme", "value": "dark"}}
	b.call("Emulation.setEmulatedMedia", parameters{"features": dark})
	b.search("hdf5")
	b.awaitCount("article", 3)
	b.await("document.documentElement.scrollWidth <= 390 && details.scrollWidth <= details.clientWidth")
	b.screenshot("narrow")
}

func BenchmarkWith100000Entries(b *testing.B) {
	s := newSite(b)
	s.pad("large", 10_000)
	for i := range 9_000 {
		s.pad(fmt.Sprint("package", i), 10)
	}
	get := func(b *testing.B, url string) {
		resp := testenv.Must(http.Get(url))
		defer resp.Body.Close()
		if testenv.Must(io.Copy(io.Discard, resp.Body)); resp.StatusCode != http.StatusOK {
			b.Fatal(resp.Status)
		}
	}
	b.Run("FirstVisit", func(b *testing.B) {
		for b.Loop() {
			get(b, start(b, Options{Cache: s.cache})+"/-/packages")
		}
	})
	url := start(b, Options{Cache: s.cache})
	get(b, url+"/-/packages")
	for name, path := range map[string]string{
		"AllNames": "/-/packages", "ByName": "/-/packages?q=age12", "ByHash": "/-/packages?q=/abcd",
		"Entries": "/-/entries?package=large", "IndexOfOneName": "/rcache/v1/index/packages/large.json",
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				get(b, url+path)
			}
		})
	}
}
