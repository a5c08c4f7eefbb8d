package spackcache

import (
	"archive/tar"
	"cmp"
	"debug/elf"
	"io"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/klauspost/pgzip"

	"rcache/buildcache"
	"rcache/relocate"
	"rcache/spec"
)

// A tarballWriter names members by the prefix that the package was built for, as Spack does.
type tarballWriter struct {
	*tar.Writer
	top  string          // the prefix without its first slash
	seen map[string]bool // of the members in .spack
}

// writeTarball writes the tar stream to plain, and the same in gzip to to.
func writeTarball(
	pkg buildcache.Package, pack buildcache.TarFunc, to, plain io.Writer, jobs int,
) (*buildcache.ForeignEntry, error) {
	const blockSize = 256 << 10 // each tarball allocates several, however small it is
	prefix, err := filepath.Abs(cmp.Or(pathOf(pkg.Prefixes, buildcache.OwnPrefix), pkg.Dir))
	if err != nil {
		return nil, err
	}
	zipper, _ := pgzip.NewWriterLevel(to, gzipLevel) // the level is valid
	zipper.ModTime = time.Unix(0, 0)
	defer func() { _ = zipper.Close() }() // ends its goroutine after an error
	if jobs <= 0 || jobs > runtime.GOMAXPROCS(0) {
		jobs = runtime.GOMAXPROCS(0)
	}
	if err := zipper.SetConcurrency(blockSize, 2*jobs); err != nil {
		return nil, err
	}
	w := &tarballWriter{Writer: tar.NewWriter(io.MultiWriter(zipper, plain)), top: prefix[1:], seen: map[string]bool{}}
	for end := range len(w.top) + 1 {
		if end == len(w.top) || w.top[end] == '/' {
			if err := w.addFolder(w.top[:end]); err != nil {
				return nil, err
			}
		}
	}
	packed, naming, err := pack(w.Writer, w.adjust)
	if err != nil {
		return nil, err
	}
	if err := w.addMetadata(packed.Node, buildInfoOf(pkg, packed.Node.Hash, naming, prefix)); err != nil {
		return nil, err
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	return packed, zipper.Close()
}

func pathOf(prefixes []buildcache.Prefix, role buildcache.PrefixRole) string {
	if i := slices.IndexFunc(prefixes, func(p buildcache.Prefix) bool { return p.Role == role }); i >= 0 {
		return prefixes[i].Path
	}
	return ""
}

func (w *tarballWriter) adjust(h *tar.Header) bool {
	if h.Name == buildInfoFile {
		return false
	}
	if strings.HasPrefix(h.Name, ".spack/") {
		w.seen[h.Name] = true
	}
	h.Name = w.top + "/" + h.Name
	if h.Typeflag == tar.TypeLink {
		h.Linkname = w.top + "/" + h.Linkname
	}
	if h.Typeflag == tar.TypeReg && h.Mode&0o100 == 0 || h.Typeflag == tar.TypeLink && h.Mode&0o100 == 0 {
		h.Mode = 0o644
	} else {
		h.Mode = 0o755
	}
	return true
}

func (w *tarballWriter) addFolder(name string) error {
	return w.addHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755})
}

func (w *tarballWriter) addHeader(header *tar.Header) error {
	header.ModTime = time.Unix(0, 0)
	header.Format = tar.FormatPAX
	return w.WriteHeader(header)
}

func (w *tarballWriter) addFile(name string, content []byte) error {
	header := &tar.Header{Name: w.top + "/" + name, Size: int64(len(content)), Mode: 0o644}
	if err := w.addHeader(header); err != nil {
		return err
	}
	_, err := w.Write(content)
	return err
}

// addMetadata adds the files without which Spack takes a prefix for no package.
func (w *tarballWriter) addMetadata(node *spec.Node, info *buildInfo) error {
	if !w.seen[".spack/"] {
		if err := w.addFolder(w.top + "/.spack"); err != nil {
			return err
		}
	}
	text, err := node.MarshalJSON()
	if err == nil && !w.seen[specFile] {
		err = w.addFile(specFile, text)
	}
	if err == nil {
		text, err = json.Marshal(info)
	}
	if err != nil {
		return err
	}
	return w.addFile(buildInfoFile, text)
}

func buildInfoOf(pkg buildcache.Package, hash string, naming map[relocate.Kind][]string, prefix string) *buildInfo {
	// Spack moves every path below the root. A tree from elsewhere has none, so it gets one that nothing names.
	info := &buildInfo{
		Root:         cmp.Or(pathOf(pkg.Prefixes, buildcache.RootPrefix), path.Join(prefix, ".spack/root")),
		Deduped:      true,
		HashToPrefix: map[string]string{hash: prefix},
		Binaries:     []string{},
		Texts:        append([]string{}, naming[relocate.Text]...),
		Links:        append([]string{}, naming[relocate.Link]...),
	}
	info.RelativePrefix, _ = filepath.Rel(info.Root, prefix) // both are absolute
	for _, p := range pkg.Prefixes {
		// Spack looks up the prefixes of a spliced package by the hashes of its build spec.
		if p.BuiltAs != "" && p.Role != buildcache.CompilerPrefix && info.HashToPrefix[p.BuiltAs] == "" {
			info.HashToPrefix[p.BuiltAs] = p.Path
		}
		switch {
		case p.Role == buildcache.DependencyPrefix && info.HashToPrefix[p.Hash] == "":
			info.HashToPrefix[p.Hash] = p.Path
		case strings.HasSuffix(p.Path, "/bin/sbang"):
			info.Sbang = p.Path
		}
	}
	for _, name := range naming[relocate.Binary] {
		if isELF(filepath.Join(pkg.Dir, name)) {
			info.Binaries = append(info.Binaries, name)
		} else {
			info.Data = append(info.Data, name)
		}
	}
	return info
}

func isELF(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	magic := make([]byte, len(elf.ELFMAG))
	_, err = io.ReadFull(file, magic)
	return err == nil && string(magic) == elf.ELFMAG
}
