package fetch

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/dirhash"

	"rcache/internal/testenv"
	"rcache/verify"
)

func FuzzLFSPointer(f *testing.F) {
	f.Add(lfsPointerStart + "oid " + verify.Sum(nil).String() + "\nsize 0\n")
	f.Add(lfsPointerStart + "ext-0-a " + verify.Sum(nil).String() + "\noid sha256:ab\n")
	f.Fuzz(func(t *testing.T, text string) {
		digest, isPointer := parseLFSPointer(text)
		if !isPointer || len(text) > longestLFSPointer {
			return
		}
		if !strings.Contains(text+"\n", "\noid "+digest.String()+"\n") {
			t.Errorf("it does not state %s", digest)
		}
		// A mirror must not pass a checkout with this pointer for one with the content.
		var packed bytes.Buffer
		compressed := gzip.NewWriter(&packed)
		archive := tar.NewWriter(compressed)
		for _, file := range [][2]string{{".gitattributes", "* filter=lfs"}, {"large", text}} {
			testenv.Must(0, archive.WriteHeader(&tar.Header{Name: file[0], Size: int64(len(file[1]))}))
			testenv.Must(io.WriteString(archive, file[1]))
		}
		testenv.Must(0, errors.Join(archive.Close(), compressed.Close()))
		if hasPointers, err := checkWhole(bytes.NewReader(packed.Bytes())); !hasPointers {
			t.Errorf("it is overlooked in a packed checkout: %v", err)
		}
	})
}

func FuzzOnlyAModulesOwnContentHasItsSum(f *testing.F) {
	const name, content = "x.test/a@v1.0.0/go.mod", "module x.test/a\n"
	var seed bytes.Buffer
	w := zip.NewWriter(&seed)
	testenv.Must(io.WriteString(testenv.Must(w.Create(name)), content))
	testenv.Must(0, w.Close())
	f.Add(seed.Bytes())
	open := func(string) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(content)), nil }
	src := Source{ModuleSum: testenv.Must(dirhash.Hash1([]string{name}, open)), Extension: "zip"}
	f.Fuzz(func(t *testing.T, data []byte) {
		file := io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
		if err := src.checkModuleSum(file); err != nil {
			if !errors.Is(err, ErrWrongContent) {
				t.Errorf("the error does not blame the content: %v", err)
			}
			return
		}
		members := testenv.Must(zip.NewReader(file, file.Size())).File
		got := testenv.Must(io.ReadAll(testenv.Must(members[0].Open())))
		if len(members) != 1 || members[0].Name != name || string(got) != content {
			t.Errorf("it has %d members, and the first holds %q", len(members), got)
		}
	})
}

// A page must not lead a search to a local file, or put a line of its own into a recipe.
func FuzzLinksOfAPage(f *testing.F) {
	f.Add(`<a href="tool-1.0.tar.gz#top">one</a> <A HREF = '../old/?a=1&amp;b=2'> <a href=//other.example.org/x.zip>`)
	f.Add(`<a href="file:///etc/passwd"> <a href="javascript:go()"> <a href="a&#10;b.tgz">`)
	base := testenv.Must(url.Parse("https://example.org/tool/"))
	f.Fuzz(func(t *testing.T, page string) {
		for _, link := range linksIn(page, base) {
			if !strings.HasPrefix(link, "http:") && !strings.HasPrefix(link, "https:") || strings.Contains(link, "\n") {
				t.Errorf("the page gave the link %q", link)
			}
		}
	})
}
