package image

import (
	"archive/tar"
	"path"
	"strings"
	"testing"
)

// Each line is a member of a base's layer: a name, "NAME -> TARGET" for a symbolic link, or "=>" for a hard one.
func FuzzTheFilesOfABaseHaveCleanPaths(f *testing.F) {
	f.Add("usr/lib/libc-2.17.so\nlib -> usr/lib\nlib/libc.so.6 => usr/lib/libc-2.17.so\nusr/.wh.lib\n.wh..wh..opq")
	f.Add("a -> /b\nb -> ../a\na/libc.so.6\n./")
	f.Fuzz(func(t *testing.T, listing string) {
		files := baseFiles{byPath: map[string]baseFile{"/": {}}}
		for line := range strings.SplitSeq(listing, "\n") {
			header := &tar.Header{Name: line, Typeflag: tar.TypeReg}
			if name, target, isLink := strings.Cut(line, " -> "); isLink {
				header = &tar.Header{Name: name, Linkname: target, Typeflag: tar.TypeSymlink}
			} else if name, target, isLink := strings.Cut(line, " => "); isLink {
				header = &tar.Header{Name: name, Linkname: target, Typeflag: tar.TypeLink}
			}
			if err := files.add(header, strings.NewReader("")); err != nil {
				return
			}
		}
		for name := range files.byPath {
			if !path.IsAbs(name) || name != path.Clean(name) {
				t.Errorf("a file is at %q", name)
			}
		}
		if !files.has("/") {
			t.Error("the root is gone")
		}
		if files.lackOf(need{soname: "libc.so.6"}) == "" && !strings.Contains(listing, "libc.so.6") {
			t.Error("it has a library that no layer names")
		}
	})
}
