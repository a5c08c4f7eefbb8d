package spackcache

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/pgzip"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/internal/disk"
	"rcache/relocate"
	"rcache/spec"
	"rcache/verify"
)

const (
	specFile  = ".spack/spec.json"
	gzipLevel = 5
)

// CheckWritable finds out, before a long build, whether c can hold Spack's
// format under signer's signature. A nil signer signs nothing.
func CheckWritable(c *buildcache.Cache, signer verify.Signer) error {
	if cache.RegistryOf(c.Store) != nil {
		return fmt.Errorf("rcache does not write Spack's format to a registry such as %s; push to a folder or to S3", c)
	}
	if signer != nil {
		return verify.CheckOpenPGP(signer)
	}
	return nil
}

// Push packs, signs and publishes a package in Spack's layout 3, replacing any
// entry of its hash there. Call [Announce] after the last push.
func Push(ctx context.Context, c *buildcache.Cache, pkg buildcache.Package, signer verify.Signer, how buildcache.Transfer) (*buildcache.Pushed, error) {
	pushed, err := push(ctx, c, pkg, signer, how)
	if err != nil {
		return nil, fmt.Errorf("push %s@%s to %s in Spack's format: %w", pkg.Node.Name, pkg.Node.Version, c, err)
	}
	return pushed, nil
}

func push(ctx context.Context, c *buildcache.Cache, pkg buildcache.Package, signer verify.Signer, how buildcache.Transfer) (*buildcache.Pushed, error) {
	if err := CheckWritable(c, signer); err != nil {
		return nil, err
	}
	spool, err := cache.NewSpool(c.Store)
	if err != nil {
		return nil, err
	}
	defer func() { _ = spool.Close() }()
	hasher := verify.NewHasher()
	tarred, err := writeTarball(ctx, pkg, io.MultiWriter(disk.Writer(spool.File()), hasher), how)
	if err != nil {
		return nil, err
	}
	archive := buildcache.Blob{Digest: hasher.Digest(), Size: hasher.Size()}
	if pkg.Packed != nil {
		pkg.Packed(archive.Size)
	}
	if err := spool.Commit(ctx, blobKey(archive.Digest)); err != nil {
		return nil, err
	}
	specBlob, err := putSpec(ctx, c.Store, tarred.Node)
	if err != nil {
		return nil, err
	}
	m := manifest{Version: currentVersion, Data: []blob{describeBlob(archive, tarballType, "gzip"), specBlob}, Ours: &additions{
		InputDigest: tarred.InputDigest, Built: tarred.Built, BuildSeconds: tarred.BuildSeconds, Size: tarred.Size, Files: tarred.Files,
		Needs: tarred.Needs, License: tarred.License, Private: tarred.Private, InstallHook: tarred.InstallHook,
		Prefixes: tarred.Prefixes, RunEnv: pkg.RunEnv,
	}}
	stored, err := json.MarshalIndent(m, "", " ")
	if err == nil && signer != nil {
		stored, err = verify.Clearsign(signer, stored)
	}
	if err == nil {
		err = put(ctx, c.Store, specKey(tarred.Ref), stored)
	}
	if err != nil {
		return nil, err
	}
	entry, err := storedTarball(c.Store, blobKey(archive.Digest), tarred.Node, archive).entry(stored, tarred.Built, m.Ours).Entry(c)
	return &buildcache.Pushed{Entry: entry, Leftovers: tarred.Leftovers}, err
}

// Convert publishes an entry of any cache and format in c in Spack's format, under
// signer's signature, unless c has that build there already. It reports whether it did.
func Convert(ctx context.Context, c *buildcache.Cache, e *buildcache.Entry, signer verify.Signer, o buildcache.ConvertOptions) (bool, error) {
	if Holds(ctx, c, e, signer) {
		return false, nil
	}
	o.Unsigned = o.Unsigned || signer == nil
	err := e.Repack(ctx, o, func(pkg buildcache.Package) error {
		_, err := Push(ctx, c, pkg, signer, buildcache.Transfer{Jobs: o.Jobs})
		return err
	})
	return err == nil, err
}

// Holds reports whether c has e's build, or a later one, in Spack's layout 3, signed
// by signer or as its policy asks. What Spack has pushed counts for any build of its hash.
func Holds(ctx context.Context, c *buildcache.Cache, e *buildcache.Entry, signer verify.Signer) bool {
	policy := verify.Policy{AllowUnsigned: true}
	if signer != nil {
		policy = c.Policy.Accepting(signer.Public())
	}
	found, _ := (&v3{Cache: c, listable: true}).entry(ctx, policy, e.Ref)
	if found == nil || found.Archive.CheckPresent(ctx) != nil {
		return false
	}
	m := found.Manifest
	return m.MadeBySpack() || m.InputDigest == e.InputDigest && !m.Built.Before(e.Built)
}

// Remove deletes a package's manifest from Spack's layout 3, if it is there.
// Its blobs stay until Spack prunes them. Call [Announce] afterwards.
func Remove(ctx context.Context, c *buildcache.Cache, ref buildcache.Ref) error {
	return c.Store.Delete(ctx, specKey(ref))
}

// Withdraw removes those of refs that Spack's layout 3 has, and then updates its index.
func Withdraw(ctx context.Context, c *buildcache.Cache, refs []buildcache.Ref) error {
	removed, err := gather(refs, func(ref buildcache.Ref) (bool, error) {
		if _, err := c.Store.Stat(ctx, specKey(ref)); absent(err) {
			return false, nil
		}
		return true, Remove(ctx, c, ref)
	})
	if err != nil || !slices.Contains(removed, true) {
		return err
	}
	return Announce(ctx, c, nil)
}

func put(ctx context.Context, store cache.Store, key string, data []byte) error {
	return store.Put(ctx, key, bytes.NewReader(data), int64(len(data)))
}

func describeBlob(b buildcache.Blob, mediaType, compression string) blob {
	return blob{Size: b.Size, Type: mediaType, Compression: compression, Algorithm: b.Digest.Algorithm(), Checksum: b.Digest.Hex()}
}

func putBlob(ctx context.Context, store cache.Store, data []byte, mediaType, compression string) (blob, error) {
	b := buildcache.Blob{Digest: verify.Sum(data), Size: int64(len(data))}
	return describeBlob(b, mediaType, compression), put(ctx, store, blobKey(b.Digest), data)
}

func putSpec(ctx context.Context, store cache.Store, node *spec.Node) (blob, error) {
	text, err := node.MarshalJSON()
	if err != nil {
		return blob{}, err
	}
	var zipped bytes.Buffer
	w, _ := gzip.NewWriterLevel(&zipped, gzip.StatelessCompression) // a valid level, which allocates least
	w.ModTime = time.Unix(0, 0)
	_, _ = fmt.Fprintf(w, `%s,"buildcache_layout_version":2}`, bytes.TrimSuffix(text, []byte("}"))) // a buffer takes all
	_ = w.Close()
	return putBlob(ctx, store, zipped.Bytes(), specType, "gzip")
}

// A tarballWriter names members by the prefix that the package was built for, as Spack does.
type tarballWriter struct {
	*tar.Writer
	top  string          // the prefix without its first slash
	seen map[string]bool // of the members in .spack
}

func writeTarball(ctx context.Context, pkg buildcache.Package, to io.Writer, how buildcache.Transfer) (*buildcache.Tarred, error) {
	const blockSize = 256 << 10 // each tarball allocates several, however small it is
	prefix, err := filepath.Abs(cmp.Or(pathOf(pkg.Prefixes, buildcache.OwnPrefix), pkg.Dir))
	if err != nil {
		return nil, err
	}
	zipper, _ := pgzip.NewWriterLevel(to, gzipLevel) // the level is valid
	zipper.ModTime = time.Unix(0, 0)
	defer func() { _ = zipper.Close() }() // ends its goroutine after an error
	if err := zipper.SetConcurrency(blockSize, 2*min(cmp.Or(max(0, how.Jobs), runtime.GOMAXPROCS(0)), runtime.GOMAXPROCS(0))); err != nil {
		return nil, err
	}
	w := &tarballWriter{Writer: tar.NewWriter(zipper), top: prefix[1:], seen: map[string]bool{}}
	for end := range len(w.top) + 1 {
		if end == len(w.top) || w.top[end] == '/' {
			if err := w.addFolder(w.top[:end]); err != nil {
				return nil, err
			}
		}
	}
	tarred, err := pkg.WriteTar(ctx, w.Writer, w.adjust, how)
	if err != nil {
		return nil, err
	}
	if err := w.addMetadata(tarred.Node, buildInfoOf(pkg, tarred, prefix)); err != nil {
		return nil, err
	}
	return tarred, errors.Join(w.Close(), zipper.Close())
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
	if h.Name = w.top + "/" + h.Name; h.Typeflag == tar.TypeLink {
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
	return w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755, ModTime: time.Unix(0, 0), Format: tar.FormatPAX})
}

func (w *tarballWriter) addFile(name string, content []byte) error {
	header := &tar.Header{Name: w.top + "/" + name, Size: int64(len(content)), Mode: 0o644, ModTime: time.Unix(0, 0), Format: tar.FormatPAX}
	if err := w.WriteHeader(header); err != nil {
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

func buildInfoOf(pkg buildcache.Package, tarred *buildcache.Tarred, prefix string) *buildInfo {
	// Spack moves every path below the root. A tree from elsewhere has none, so it gets one that nothing names.
	info := &buildInfo{
		Root: cmp.Or(pathOf(pkg.Prefixes, buildcache.RootPrefix), path.Join(prefix, ".spack/root")), Deduped: true,
		HashToPrefix: map[string]string{tarred.Hash: prefix}, Binaries: []string{},
		Texts: append([]string{}, tarred.Naming[relocate.Text]...), Links: append([]string{}, tarred.Naming[relocate.Link]...),
	}
	info.RelativePrefix, _ = filepath.Rel(info.Root, prefix) // both are absolute
	for _, p := range pkg.Prefixes {
		switch {
		case p.Role == buildcache.DependencyPrefix && info.HashToPrefix[p.Hash] == "":
			info.HashToPrefix[p.Hash] = p.Path
		case strings.HasSuffix(p.Path, "/bin/sbang"):
			info.Sbang = p.Path
		}
	}
	for _, name := range tarred.Naming[relocate.Binary] {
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
