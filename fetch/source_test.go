package fetch_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rcache/fetch"
)

func TestMirrorPaths(t *testing.T) {
	type source = fetch.Source
	at := func(url string) []string { return []string{url} }
	for _, c := range []struct {
		src           source
		object, alias string
	}{
		{source{URLs: at("https://h/a-1.tgz?raw=true"), Digest: "abcd"}, "archive/ab/abcd.tgz", "p/p-1.tgz"},
		{source{URLs: at("https://h/get?file=a.tar.xz"), Digest: "abcd"}, "archive/ab/abcd.tar.xz", "p/p-1.tar.xz"},
		{source{URLs: at("https://sf.net/a.tar.Z/download"), Digest: "abcd"}, "archive/ab/abcd.tar.Z", "p/p-1.tar.Z"},
		{source{URLs: at("https://github.com/a/b/zipball/1"), Digest: "abcd"}, "archive/ab/abcd.zip", "p/p-1.zip"},
		{source{URLs: at("https://h/a.whl"), Digest: "abcd", NoExpand: true}, "archive/ab/abcd", "p/p-1"},
		{source{URLs: at("https://h/a"), Digest: "abcd", Extension: "zip"}, "archive/ab/abcd.zip", "p/p-1.zip"},
		{
			fetch.PatchSource("p", "https://h/?p=x.git;a=patch", "abcdef123", ""),
			"archive/ab/abcdef123",
			"p/_p_x.git_a_patch-abcdef1",
		},
		{
			fetch.PatchSource("p", "https://h/x.patch.gz", "ffff", "abcdef123"),
			"archive/ab/abcdef123.gz",
			"p/x.patch.gz-abcdef1.gz",
		},
		{source{Kind: fetch.Git, URLs: at("https://h/a/b.git"), Commit: "c0"}, "git/a/b.git/c0.tar.gz", "p/p-1.tar.gz"},
		{source{Kind: fetch.Git, URLs: at("git@h:a/b"), Commit: "c0"}, "git/git@h:a/b/c0.tar.gz", "p/p-1.tar.gz"},
		{
			source{Kind: fetch.Git, URLs: at("https://h/b/"), Commit: "c0", SparsePaths: []string{"a"}},
			"git/b/c0_86f7e437faa5a7fce15d1ddcb9eaeaea377667b8.tar.gz", "p/p-1.tar.gz",
		},
		{
			source{Kind: fetch.Subversion, URLs: at("svn://h/a/trunk"), Revision: "7"},
			"svn/a/trunk/7.tar.gz",
			"p/p-1.tar.gz",
		},
		{
			source{Kind: fetch.CVS, URLs: at(":pserver:h:2401/root%module=m"), Branch: "B"},
			"cvs/root%module=m%branch=B.tar.gz",
			"p/p-1.tar.gz",
		},
	} {
		if c.src.Kind == "" {
			c.src.Kind = fetch.Download
		}
		if c.src.Name == "" {
			c.src.Name = fetch.ReadableName("p", "p", "1")
		}
		if got, err := c.src.Paths(); got.Object != "_source-cache/"+c.object || got.Alias != c.alias {
			t.Errorf("%s: got %v, %v", c.src.URL(), got, err)
		}
	}
	for want, src := range map[string]source{
		"expand=False": {Kind: fetch.Download, URLs: at("https://h/a.rar")},
		"leaves":       {Kind: fetch.Git, URLs: at("https://h/../../a"), Commit: "c0"},
	} {
		if _, err := src.Paths(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", src.URL(), err)
		}
	}
}

func FuzzURL(f *testing.F) {
	f.Add("https://u:p@sf.net/a.tar.gz/download?token=1#x")
	f.Fuzz(func(t *testing.T, url string) {
		stem, suffix, rest := fetch.SplitURL(url)
		if suffix != "" {
			suffix = "." + suffix
		}
		if stem+suffix+rest != url {
			t.Errorf("split into %q, %q, %q", stem, suffix, rest)
		}
		for _, kind := range []fetch.Kind{fetch.Download, fetch.Git, fetch.CVS} {
			src := fetch.Source{Kind: kind, Name: "p/p-1", URLs: []string{url}, Commit: "c0", Branch: "b"}
			if paths, err := src.Paths(); err == nil && !filepath.IsLocal(paths.Object) {
				t.Errorf("the path is %q", paths.Object)
			}
			if name := src.FileName(); strings.Contains(name, "/") || name[0] == '.' {
				t.Errorf("the file name is %q", name)
			}
		}
	})
}

func Example() {
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)
	src := fetch.Source{
		Kind:     fetch.Download,
		Name:     fetch.ReadableName("hello", "hello", "1.0"),
		URLs:     []string{"https://example.org/hello.txt"},
		Digest:   "5891b5b522d5df086d0ff0b110fbd9d21bb4fc7163af34d08286a2e846f6be03",
		NoExpand: true,
	}
	paths, _ := src.Paths()
	writeFile(filepath.Join(dir, "mirror", paths.Object), "hello\n")

	fetcher, _ := fetch.New(fetch.Options{
		CacheDir: filepath.Join(dir, "downloads"),
		Mirrors:  []fetch.Mirror{{URL: filepath.Join(dir, "mirror")}},
		Offline:  true,
	})
	file, err := fetcher.Get(context.Background(), src)
	if err == nil {
		_, err = src.Expand(context.Background(), file, filepath.Join(dir, "src"))
	}
	text, _ := os.ReadFile(filepath.Join(dir, "src", "hello.txt"))
	fmt.Printf("%q %v\n", text, err)
	// Output: "hello\n" <nil>
}
