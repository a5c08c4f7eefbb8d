package cache

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A bundle starts with an empty member of this name. Its extra field holds the
// layout, since the zip directory is at the end and is the first thing lost.
const (
	bundleMark  = "rcache-bundle"
	zipStart    = "PK\x03\x04"
	layoutField = "rc\x10\x00" // the extra field's tag and length

	markOffset   = 30 // the fixed part of a zip member's header
	layoutOffset = markOffset + len(bundleMark) + len(layoutField)
	layoutSize   = 16
)

// The limits on a bundle that is cut into parts.
const (
	SmallestBundlePart = 512
	MostBundleParts    = 999 // so that their names sort
)

// A layout says how a bundle is cut. All parts but the last are of one size.
type layout struct{ total, part int64 }

func (l layout) encode() []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, uint64(l.total)), uint64(l.part))
}

func readLayout(first *os.File) (layout, error) {
	head := make([]byte, layoutOffset+layoutSize)
	_, err := first.ReadAt(head, 0)
	marked := bytes.HasPrefix(head, []byte(zipStart)) && string(head[markOffset:layoutOffset]) == bundleMark+layoutField
	switch {
	case err != nil && err != io.EOF:
		return layout{}, err
	case err != nil || !marked:
		return layout{}, fmt.Errorf("%s: %w", first.Name(), ErrNotBundle)
	}
	l := layout{
		total: int64(binary.LittleEndian.Uint64(head[layoutOffset:])),
		part:  int64(binary.LittleEndian.Uint64(head[layoutOffset+8:])),
	}
	if l.total < 1 || l.part < 1 || l.count() > MostBundleParts {
		return layout{}, fmt.Errorf("%s: %w: its header is not valid", first.Name(), ErrBadBundle)
	}
	return l, nil
}

func (l layout) count() int64 { return (l.total-1)/l.part + 1 }

// partName counts from 0.
func partName(whole string, i int) string { return fmt.Sprintf("%s.%03d", whole, i+1) }

func withoutPartNumber(name string) string {
	if suffix := filepath.Ext(name); len(suffix) == len(".001") && strings.Trim(suffix[1:], "0123456789") == "" {
		return strings.TrimSuffix(name, suffix)
	}
	return name
}

func isFile(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular()
}

// parts reads the files of a bundle as one.
type parts struct {
	layout
	name  string
	files []*os.File
}

func openParts(name string) (*parts, error) {
	p := &parts{name: name}
	err := p.openWhole()
	if whole := withoutPartNumber(name); err != nil && (whole != name || errors.Is(err, fs.ErrNotExist)) {
		if isFile(partName(whole, 0)) || isFile(partName(whole, 1)) {
			p.close()
			p = &parts{name: whole}
			err = p.openNumbered()
		}
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

// openWhole also takes parts that were joined.
func (p *parts) openWhole() (err error) {
	if p.layout, err = p.openFirst(p.name); err != nil {
		return err
	}
	if p.part = p.total; p.sizeFault(p.files[0], p.total) != "" {
		return p.incomplete(p.sizeFault(p.files[0], p.total))
	}
	return nil
}

func (p *parts) openNumbered() (err error) {
	if p.layout, err = p.openFirst(partName(p.name, 0)); errors.Is(err, fs.ErrNotExist) {
		return p.incomplete(filepath.Base(partName(p.name, 0)) + " is missing")
	} else if err != nil {
		return err
	}
	var faults []string
	for i := range int(p.count()) {
		file := p.files[0]
		if i > 0 {
			if file, err = os.Open(partName(p.name, i)); errors.Is(err, fs.ErrNotExist) {
				faults = append(faults, filepath.Base(partName(p.name, i))+" is missing")
				continue
			} else if err != nil {
				return err
			}
			p.files = append(p.files, file)
		}
		if fault := p.sizeFault(file, min(p.part, p.total-int64(i)*p.part)); fault != "" {
			faults = append(faults, fault)
		}
	}
	if len(faults) > 0 {
		return p.incomplete(fmt.Sprintf("of its %d parts, %s", p.count(), strings.Join(faults, ", ")))
	}
	return nil
}

func (p *parts) openFirst(name string) (layout, error) {
	file, err := os.Open(name)
	if err != nil {
		return layout{}, err
	}
	p.files = []*os.File{file}
	return readLayout(file)
}

// sizeFault says what is wrong with a file's size, or returns "".
func (p *parts) sizeFault(file *os.File, want int64) string {
	info, err := file.Stat()
	switch {
	case err != nil:
		return err.Error()
	case info.Size() < want:
		return fmt.Sprintf("%s is cut short at %d of %d bytes", info.Name(), info.Size(), want)
	case info.Size() > want:
		return fmt.Sprintf("%s has %d bytes, not %d", info.Name(), info.Size(), want)
	}
	return ""
}

func (p *parts) incomplete(fault string) error {
	return fmt.Errorf("%s: %w: %s; copy it again", p.name, ErrBadBundle, fault)
}

func (p *parts) close() {
	for _, file := range p.files {
		file.Close()
	}
}

func (p *parts) ReadAt(buffer []byte, offset int64) (n int, err error) {
	for n < len(buffer) {
		at := offset + int64(n)
		if at < 0 || at >= p.total {
			return n, io.EOF
		}
		within := at % p.part
		step := int(min(int64(len(buffer)-n), p.part-within, p.total-at))
		read, err := p.files[at/p.part].ReadAt(buffer[n:n+step], within)
		if n += read; err == io.EOF { // the file has shrunk since it was opened
			return n, io.ErrUnexpectedEOF
		} else if err != nil {
			return n, err
		}
	}
	return n, nil
}
