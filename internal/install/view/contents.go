package view

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"

	"github.com/klauspost/compress/gzip"

	"rcache/buildcache"
)

// A kind says what rcache put at a place in a view.
type kind string

const (
	folderKind  kind = "folder"
	linkKind    kind = "link"
	fileKind    kind = "file"     // a hard link or a copy
	ownLinkKind kind = "own-link" // a link that does not lead into the tree; its source is its target
	madeKind    kind = "made"     // a file that no package has; its source is the prefix that it serves
)

// An entry is one thing that rcache puts in a view.
type entry struct {
	place  string // relative to the view's root
	kind   kind
	source string // the path in a prefix, unless this is a folder

	// The size and the time of a file, in nanoseconds, tell later whether it has been edited.
	size, modified int64

	// These are not stored.
	member  *Member            // that brought it first
	rewrite buildcache.Rewrite // gives a file's content, if that is not its source's
}

func (e *entry) isLink() bool { return e.kind == linkKind || e.kind == ownLinkKind }

// The contents of a view are all that rcache puts there. They are stored beside it, as they alone
// tell rcache's files from a user's once the packages are gone.
type contents struct {
	entries []*entry // each after its folder
	byPlace map[string]*entry
}

func newContents() *contents { return &contents{byPlace: map[string]*entry{}} }

func (c *contents) add(e *entry) {
	c.entries = append(c.entries, e)
	c.byPlace[e.place] = e
}

func (c *contents) hasFolder(place string) bool {
	e := c.byPlace[place]
	return e != nil && e.kind == folderKind
}

func (c *contents) isEmpty() bool { return len(c.entries) <= 1 } // The root is always there.

// occupies reports whether the place is taken, or a file stands where one of its folders would.
func (c *contents) occupies(place string) bool {
	for above := place; above != "."; above = filepath.Dir(above) {
		if e := c.byPlace[above]; e != nil {
			return above == place || e.kind != folderKind
		}
	}
	return false
}

// fieldsPerEntry counts the stored fields. Each ends with a zero byte, which no path can hold.
const fieldsPerEntry = 5

func (c *contents) encode() []byte {
	var packed bytes.Buffer
	compressor, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // The level is a valid one.
	text := bufio.NewWriterSize(compressor, 64<<10)
	for _, e := range c.entries {
		fmt.Fprintf(text, "%s\x00%s\x00%s\x00%d\x00%d\x00", e.place, e.kind, e.source, e.size, e.modified)
	}
	_ = text.Flush()
	_ = compressor.Close() // A buffer takes every write.
	return packed.Bytes()
}

func readContents(path string) (*contents, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	c, err := decodeContents(file)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w; without that file, rcache removes only its own links", path, err)
	}
	return c, nil
}

func decodeContents(packed io.Reader) (*contents, error) {
	unpacked, err := gzip.NewReader(packed)
	if err != nil {
		return nil, err
	}
	text := bufio.NewReader(unpacked)
	c := newContents()
	for {
		if _, err := text.Peek(1); errors.Is(err, io.EOF) {
			return c, nil
		}
		e, err := decodeEntry(text)
		if err != nil {
			return nil, err
		}
		c.add(e)
	}
}

func decodeEntry(text *bufio.Reader) (*entry, error) {
	var fields [fieldsPerEntry]string
	for i := range fields {
		field, err := text.ReadString(0)
		if err != nil {
			return nil, err
		}
		fields[i] = field[:len(field)-1]
	}
	size, err := strconv.ParseInt(fields[3], 10, 64)
	if err != nil {
		return nil, err
	}
	modified, err := strconv.ParseInt(fields[4], 10, 64)
	if err != nil {
		return nil, err
	}
	return &entry{place: fields[0], kind: kind(fields[1]), source: fields[2], size: size, modified: modified}, nil
}
