package bundle

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"rcache/buildcache"
	"rcache/buildcache/maintain"
	"rcache/cache"
	"rcache/internal/disk/meter"
	"rcache/internal/parallel"
	"rcache/verify"
)

// A Status says whether something is in a bundle.
type Status string

// The statuses.
const (
	Packed  Status = "packed"
	Omitted Status = "omitted" // the site has it
)

// An Item is one thing that was asked for, or a file of the bundle.
type Item struct {
	Kind Kind `json:"kind"`
	buildcache.Ref
	Revision int    `json:"revision,omitempty"`
	Path     string `json:"path,omitempty"`
	Size     int64  `json:"size"`
	Status   Status `json:"status"`
}

// A Summary is what a bundle carries.
type Summary struct {
	Items []Item
	// Digest is that of the bundle's description, which covers every file and entry.
	Digest verify.Digest
}

// A packer makes one bundle.
type packer struct {
	// Specs and Repos describe the environment.
	Specs, Repos []string
	// Progress is told of each step's bytes.
	Progress func(bytes int64)

	// Readers says who may read a package.
	Readers func(pkg string) cache.Readers
	// Private lets a file system without modes take restricted packages.
	Private bool

	known   *known
	created time.Time
	entries map[string]Entry // by hash
	items   []Item
	views   []View

	mu    sync.Mutex // sources arrive side by side
	out   *cache.BundleWriter
	files map[string]File // by path
}

// newPacker starts a bundle that leaves out what is known. partSize is 0 for one file.
func newPacker(name string, partSize int64, atSite *known) (*packer, error) {
	out, err := cache.CreateBundle(name, partSize)
	if err != nil {
		return nil, err
	}
	return &packer{
		Progress: func(int64) {}, known: atSite, created: time.Now().UTC().Truncate(time.Second),
		entries: map[string]Entry{}, out: out, files: map[string]File{},
	}, nil
}

// Close drops a bundle that was not committed.
func (p *packer) Close() { p.out.Close() }

func (p *packer) add(info cache.Info, mode fs.FileMode, readers cache.Readers, write func(io.Writer) error) error {
	readers.Anywhere = readers.Anywhere || p.Private
	metered := func(w io.Writer) error { return write(meter.Writer(w, p.Progress)) }
	return p.out.AddFor(readers, info, mode&^0o022, metered)
}

// A piece is an object of an entry on its way into the bundle.
type piece struct {
	maintain.Object
	entry *buildcache.Entry
}

// AddEntries packs entries byte for byte, with their signatures.
func (p *packer) AddEntries(ctx context.Context, entries []*buildcache.Entry) error {
	var pieces []piece
	for _, e := range entries {
		if _, added := p.entries[e.Hash]; added {
			continue
		}
		objects := maintain.Objects(e)
		item := Item{Kind: Binary, Ref: e.Ref, Revision: e.Revision, Status: Packed}
		if e.Withdrawn != "" {
			item.Kind = Withdrawal
		}
		for _, o := range objects {
			item.Size += o.Size
		}
		if p.known.Has(e) {
			item.Status = Omitted
		} else {
			pointer := objects[len(objects)-1]
			p.entries[e.Hash] = Entry{Ref: e.Ref, Revision: e.Revision, Key: pointer.Key, Digest: verify.Sum(e.Pointer)}
			for _, o := range objects {
				pieces = append(pieces, piece{o, e})
			}
		}
		p.items = append(p.items, item)
	}
	const piecesAtOnce = 96
	for batch := range slices.Chunk(pieces, piecesAtOnce) {
		if err := p.addPieces(ctx, batch); err != nil {
			return err
		}
	}
	return nil
}

// addPieces first reads the small blobs side by side, which hides a remote cache's latency.
func (p *packer) addPieces(ctx context.Context, pieces []piece) error {
	const largestReadAhead = 2 << 20
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(parallel.Width(len(pieces)))
	ahead := make([]*bytes.Buffer, len(pieces))
	for i, piece := range pieces {
		if piece.Data == nil && 0 <= piece.Size && piece.Size <= largestReadAhead {
			ahead[i] = bytes.NewBuffer(make([]byte, 0, piece.Size))
			group.Go(func() error { return piece.Write(groupCtx, ahead[i], piece.entry) })
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, piece := range pieces {
		if ahead[i] != nil {
			piece.Data = ahead[i].Bytes()
		}
		// Of two builds of one version, an install looks at the later pointer first.
		info := cache.Info{Key: piece.Key, Size: piece.Size, ModTime: piece.entry.Built}
		write := func(w io.Writer) error { return piece.Write(ctx, w, piece.entry) }
		if err := p.add(info, 0o666, p.readersOf(piece), write); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// readersOf returns who may read a piece. A package that the configuration
// does not restrict keeps the readers that it has in its cache.
func (p *packer) readersOf(piece piece) cache.Readers {
	if piece.Role != buildcache.ArchiveBlob {
		return cache.Readers{}
	}
	if readers := p.Readers(piece.entry.Name); readers.Restricted() {
		return readers
	}
	return piece.entry.Readers()
}

// AddData packs a file that is made for the bundle.
func (p *packer) AddData(path string, data []byte) error {
	return p.addFile(File{Path: path, Size: int64(len(data))}, bytes.NewReader(data), cache.Readers{})
}

// AddFile packs a file of this machine, and its right to be run.
func (p *packer) AddFile(path, from string) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return p.addFile(File{Path: path, Size: info.Size(), Executable: info.Mode()&0o100 != 0}, file, cache.Readers{})
}

func (p *packer) addFile(f File, content io.ReaderAt, readers cache.Readers) error {
	hasher := verify.NewHasher()
	if _, err := io.Copy(hasher, io.NewSectionReader(content, 0, f.Size)); err != nil {
		return err
	}
	f.Digest = hasher.Digest()
	p.mu.Lock()
	defer p.mu.Unlock()
	f.Omitted = f.sameAs(p.known.files[f.Path])
	p.files[f.Path] = f
	if f.Omitted {
		return nil
	}
	info := cache.Info{Key: f.Path, Size: f.Size, ModTime: p.created}
	return p.add(info, f.mode(), readers, func(w io.Writer) error {
		_, err := io.Copy(w, io.NewSectionReader(content, 0, f.Size))
		return err
	})
}

// Commit writes the description, and makes the bundle appear.
func (p *packer) Commit() (*Summary, error) {
	c := p.contents()
	description, err := c.encode()
	if err != nil {
		return nil, err
	}
	environment, err := c.environment()
	if err != nil {
		return nil, err
	}
	for _, file := range []struct {
		path string
		data []byte
	}{{environmentFile, environment}, {contentsFile, description}} {
		info := cache.Info{Key: file.path, Size: int64(len(file.data)), ModTime: p.created}
		err := p.add(info, 0o666, cache.Readers{}, func(w io.Writer) error {
			_, err := w.Write(file.data)
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("write the bundle: %w", err)
		}
	}
	summary := &Summary{Items: p.items, Digest: verify.Sum(description)}
	for _, f := range c.Files {
		if _, asked := p.files[f.Path]; asked && f.kind() != Source {
			summary.Items = append(summary.Items, f.item())
		}
	}
	parts, err := p.out.Commit()
	for _, part := range parts {
		summary.Items = append(summary.Items, Item{Kind: Part, Path: part.Key, Size: part.Size, Status: Packed})
	}
	return summary, err
}

func (f File) item() Item {
	item := Item{Kind: f.kind(), Path: f.Path, Size: f.Size, Status: Packed}
	if f.Omitted {
		item.Status = Omitted
	}
	return item
}

// contents also lists the binaries and sources that only earlier bundles had, so that the next needs only this one.
func (p *packer) contents() *Contents {
	c := &Contents{Format: format, Created: p.created, Specs: p.Specs, Repos: p.Repos, Views: p.views}
	for _, e := range p.entries {
		c.Entries = append(c.Entries, e)
	}
	for hash, known := range p.known.entries {
		if _, packed := p.entries[hash]; packed {
			continue
		}
		for _, e := range known {
			e.Omitted = true
			c.Entries = append(c.Entries, e)
		}
	}
	for _, f := range p.files {
		c.Files = append(c.Files, f)
	}
	for path, f := range p.known.files {
		if _, asked := p.files[path]; !asked && !f.describes() {
			f.Omitted = true
			c.Files = append(c.Files, f)
		}
	}
	return c
}
