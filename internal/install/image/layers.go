package image

import (
	"archive/tar"
	"context"
	"hash/fnv"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/klauspost/pgzip"
	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"rcache/internal/disk"
	"rcache/internal/install/tree"
	"rcache/verify"
)

// mostLayers leaves room below the 125 or so that engines can mount, for images that are built on this one.
const mostLayers = 100

// A layer is a compressed tar file in the scratch folder.
type layer struct {
	oci.Descriptor
	plain   digest.Digest // of the tar file itself
	path    string
	comment string
}

// groupPackages gives each package its own layer if there is room. Otherwise a package's name decides
// which it shares, so that an update, or another package, changes only that one.
func groupPackages(items []*tree.Item, room int) [][]*tree.Item {
	items = slices.Clone(items)
	slices.SortFunc(items, func(a, b *tree.Item) int { return strings.Compare(a.Folder(), b.Folder()) })
	if len(items) <= room {
		return slices.Collect(slices.Chunk(items, 1))
	}
	groups := make([][]*tree.Item, room)
	for _, item := range items {
		name := fnv.New32a()
		name.Write([]byte(item.Name))
		place := name.Sum32() % uint32(room)
		groups[place] = append(groups[place], item)
	}
	return slices.DeleteFunc(groups, func(group []*tree.Item) bool { return group == nil })
}

// A layerPlan says what of the tree goes into one layer.
type layerPlan struct {
	comment string
	// paths are below the tree's root, and are taken whole but for the folders in without.
	paths   []string
	without map[string]bool
	// time replaces all later ones, which are those of folders and records.
	time time.Time
}

// planLayers returns those of the packages, and a last one with the views, the modules and the bill.
func planLayers(items []*tree.Item, room int) []layerPlan {
	var plans []layerPlan
	rest := layerPlan{comment: "views and modules", paths: []string{"."}, without: map[string]bool{}}
	rest.time = latestBuild(items)
	for _, group := range groupPackages(items, room-1) {
		plan := layerPlan{time: latestBuild(group)}
		var names []string
		for _, item := range group {
			plan.paths = append(plan.paths, item.Folder(), tree.RecordFolder(item.Folder()))
			names = append(names, item.String())
		}
		plan.comment = strings.Join(names, " ")
		for _, path := range plan.paths {
			rest.without[path] = true
		}
		plans = append(plans, plan)
	}
	return append(plans, rest)
}

func (m *making) writeLayer(ctx context.Context, plan layerPlan) (layer, error) {
	file, err := os.CreateTemp(m.scratch, "layer-")
	if err != nil {
		return layer{}, err
	}
	defer file.Close()
	stored, plain := verify.NewHasher(), verify.NewHasher()
	// Every engine reads gzip. Its bytes depend on the size of the blocks, and not on the number of cores.
	const level, blockSize = 3, 1 << 20
	zipper, _ := pgzip.NewWriterLevel(io.MultiWriter(disk.Writer(file), stored), level) // the level is valid
	zipper.ModTime = time.Unix(0, 0)
	defer func() { _ = zipper.Close() }() // ends its goroutine after an error
	if err := zipper.SetConcurrency(blockSize, 2*runtime.GOMAXPROCS(0)); err != nil {
		return layer{}, err
	}
	w := &layerWriter{
		Writer: tar.NewWriter(io.MultiWriter(zipper, plain)), layerPlan: plan,
		dir: m.staged.Dir, top: strings.TrimPrefix(m.w.Config.Root, "/"), firstNames: map[uint64]string{},
		buffer: make([]byte, blockSize),
	}
	for _, path := range plan.paths {
		if err := w.addTree(ctx, path); err != nil {
			return layer{}, err
		}
	}
	for _, step := range []io.Closer{w, zipper, file} {
		if err := step.Close(); err != nil {
			return layer{}, err
		}
	}
	made := layer{plain: digest.Digest(plain.Digest().String()), path: file.Name(), comment: plan.comment}
	made.Descriptor = oci.Descriptor{MediaType: oci.MediaTypeImageLayerGzip, Size: stored.Size()}
	made.Digest = digest.Digest(stored.Digest().String())
	return made, nil
}

// A layerWriter leaves out the folders above the root, as those would replace the base's, such as a link or /tmp.
type layerWriter struct {
	*tar.Writer
	layerPlan
	dir, top   string
	firstNames map[uint64]string // of the files with several, by inode
	buffer     []byte
}

func (w *layerWriter) addTree(ctx context.Context, start string) error {
	return filepath.WalkDir(filepath.Join(w.dir, start), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		below, _ := filepath.Rel(w.dir, path) // it is below
		if w.without[below] {
			return fs.SkipDir
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if err := w.add(path, filepath.Join(w.top, below), info); err != nil {
			return err
		}
		return ctx.Err()
	})
}

func (w *layerWriter) add(path, name string, info fs.FileInfo) (err error) {
	header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime().Truncate(time.Second)}
	if header.ModTime.After(w.time) {
		header.ModTime = w.time
	}
	inode := info.Sys().(*syscall.Stat_t)
	switch {
	case info.IsDir():
		header.Typeflag = tar.TypeDir
		header.Name += "/"
		return w.WriteHeader(header)
	case info.Mode()&fs.ModeSymlink != 0:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = os.Readlink(path); err != nil {
			return err
		}
		return w.WriteHeader(header)
	case w.firstNames[inode.Ino] != "":
		header.Typeflag = tar.TypeLink
		header.Linkname = w.firstNames[inode.Ino]
		return w.WriteHeader(header)
	case inode.Nlink > 1:
		w.firstNames[inode.Ino] = name
	}
	header.Typeflag = tar.TypeReg
	header.Size = info.Size()
	if err := w.WriteHeader(header); err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	// The wrapper hides WriteTo, which would allocate a buffer for each file.
	_, err = io.CopyBuffer(w.Writer, struct{ io.Reader }{file}, w.buffer)
	return err
}
