package bundle

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/internal/disk/meter"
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

	// Base names what the site needs, if the item travels as its differences from that. Size then counts only those.
	Base      string `json:"base,omitempty"`
	WholeSize int64  `json:"whole_size,omitempty"`
}

// A Summary is what a bundle carries.
type Summary struct {
	Items []Item
	// Digest is that of the bundle's description, which covers every file and entry.
	Digest verify.Digest
}

// A packer makes one bundle.
type packer struct {
	Options
	// Specs and Repos describe the environment.
	Specs, Repos []string
	// Progress is told of each step's bytes.
	Progress func(bytes int64)

	// Readers says who may read a package.
	Readers func(pkg string) cache.Readers
	Jobs    int

	known   *known
	created time.Time
	entries map[string]Entry // by hash
	items   []Item
	views   []View

	sourceTurn sync.Mutex // the making of one delta keeps several cores busy

	mu    sync.Mutex // sources and deltas arrive side by side
	out   *cache.BundleWriter
	files map[string]File // by path
}

// newPacker starts a bundle that leaves out what is known.
func newPacker(o Options, atSite *known) (*packer, error) {
	start := cache.CreateBundle
	if o.DryRun {
		start = cache.MeasureBundle
	}
	out, err := start(o.Output, o.PartSize)
	if err != nil {
		return nil, err
	}
	return &packer{
		Options:  o,
		Progress: func(int64) {},
		known:    atSite,
		created:  time.Now().UTC().Truncate(time.Second),
		entries:  map[string]Entry{},
		out:      out,
		files:    map[string]File{},
	}, nil
}

// Close drops a bundle that was not committed.
func (p *packer) Close() { p.out.Close() }

func (p *packer) add(info cache.Info, mode fs.FileMode, readers cache.Readers, write func(io.Writer) error) error {
	readers.Anywhere = readers.Anywhere || p.Private
	metered := func(w io.Writer) error { return write(meter.Writer(w, p.Progress)) }
	return p.out.AddFor(readers, info, mode&^0o022, metered)
}

// AddData packs a file that is made for the bundle.
func (p *packer) AddData(path string, data []byte) error {
	return p.addPlain(File{Path: path, Size: int64(len(data))}, bytes.NewReader(data))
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
	return p.addPlain(File{Path: path, Size: info.Size(), Executable: info.Mode()&0o100 != 0}, file)
}

// addPlain packs a file that anyone may read, and that never travels as a delta.
func (p *packer) addPlain(f File, content io.ReaderAt) error {
	if err := p.describe(&f, content); err != nil {
		return err
	}
	return p.addFile(f, content, cache.Readers{})
}

// describe gives a file its digest, and says whether the site has it.
func (p *packer) describe(f *File, content io.ReaderAt) error {
	hasher := verify.NewHasher()
	_, err := io.Copy(hasher, io.NewSectionReader(content, 0, f.Size))
	f.Digest = hasher.Digest()
	f.Omitted = f.sameAs(p.known.files[f.Path])
	return err
}

// addFile takes the content of the file's member.
func (p *packer) addFile(f File, content io.ReaderAt, readers cache.Readers) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.files[f.Path] = f
	if f.Omitted {
		return nil
	}
	member := f.member()
	info := cache.Info{Key: member.Path, Size: member.Size, ModTime: p.created}
	return p.add(info, f.mode(), readers, copyOf(io.NewSectionReader(content, 0, member.Size)))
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
		if err := p.add(info, 0o666, cache.Readers{}, copyOf(bytes.NewReader(file.data))); err != nil {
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
	if f.Delta != nil {
		item.Base = f.Delta.Base
		item.WholeSize = f.Size
		item.Size = f.Delta.Size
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
			e.Key = ""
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
	if slices.ContainsFunc(p.items, func(item Item) bool { return item.Base != "" }) {
		c.Format = formatWithDeltas
	}
	return c
}
