package delta

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"slices"

	"rcache/buildcache/archive"
	"rcache/internal/disk"
)

// A Patch is the head of a delta, with its base. Its methods take the rest of the delta, the body, and the
// trusted table of the new package. A fault of the delta or of the base is an *archive.DataError,
// which wraps an *archive.AlteredError if a file of the base is to blame.
type Patch struct {
	base     *Package
	head     *head
	headSize int64
}

// Open reads the head of a delta, and no byte more.
func Open(r io.Reader, base *Package) (*Patch, error) {
	h, size, err := readHead(r)
	if err != nil {
		return nil, &archive.DataError{Err: err}
	}
	return &Patch{base, h, size}, nil
}

// Same returns the patch for a package all of whose files the base has. Its body is nil.
func Same(base *Package) *Patch { return &Patch{base: base, head: &head{}} }

// HeadSize returns where the body starts.
func (p *Patch) HeadSize() int64 { return p.headSize }

// Blob returns the decoded content of a blob, or nil if the head has none of that role. The caller must check it.
func (p *Patch) Blob(role string) ([]byte, error) {
	differences, carried := p.head.blobs[role]
	if !carried {
		return nil, nil
	}
	blob := bytes.NewBuffer([]byte{})
	base := sectionOf(p.base.Blobs[role])
	if err := ApplyFile(context.Background(), blob, base, bytes.NewReader(differences), largestHead); err != nil {
		return nil, &archive.DataError{Err: err}
	}
	return blob.Bytes(), nil
}

// Unpack is [archive.Unpack] for the new package.
func (p *Patch) Unpack(
	ctx context.Context, body io.Reader, table *archive.Table, dir string, o archive.UnpackOptions,
) error {
	return p.supplyTo(ctx, body, table, func(supply archive.Supply) error {
		return archive.UnpackSupply(ctx, table, supply, dir, o)
	})
}

// Repack writes the new package's archive, as [archive.Repack] does: only frames that have their signed digests.
func (p *Patch) Repack(ctx context.Context, body io.Reader, table *archive.Table, w io.Writer, jobs int) error {
	return p.supplyTo(ctx, body, table, func(supply archive.Supply) error {
		return archive.Repack(ctx, table, supply, w, jobs)
	})
}

// Apply returns the files of the new package, to be the base of a further delta. Those that
// changed are checked and kept in a temporary file. The others are read from the base, which must stay open.
func (p *Patch) Apply(ctx context.Context, body io.Reader, table *archive.Table, jobs int) (archive.Files, error) {
	scratch, err := disk.Scratch()
	if err != nil {
		return nil, err
	}
	files := &applied{base: p.base.Files, table: table, kept: p.keptFor(table), changed: scratch}
	err = p.supplyTo(ctx, body, table, func(supply archive.Supply) error {
		return archive.Receive(ctx, table, supply, jobs, files.store)
	})
	if err != nil {
		scratch.Close()
		return nil, err
	}
	return files, nil
}

// CheckBase reads the files of the base that the delta needs, and names the first that is not intact.
func (p *Patch) CheckBase(ctx context.Context, table *archive.Table) error {
	needed := slices.AppendSeq(slices.Clone(p.head.sources), maps.Values(p.keptFor(table)))
	isNoMember := func(number int) bool { return number < 1 || number > len(p.base.Table.Members) }
	needed = slices.DeleteFunc(needed, isNoMember)
	slices.Sort(needed)
	altered, err := alteredFiles(ctx, p.base, slices.Compact(needed), 0)
	if len(altered) == 0 {
		return err
	}
	return &archive.DataError{Err: altered[slices.Min(slices.Collect(maps.Keys(altered)))]}
}

func (p *Patch) keptFor(table *archive.Table) map[int]int {
	return keptFiles(p.base.Table, table, p.head.shunned)
}

// supplyTo blames the base for a fault, if that is not intact.
func (p *Patch) supplyTo(
	ctx context.Context, body io.Reader, table *archive.Table, use func(archive.Supply) error,
) error {
	of, err := newReference(ctx, p.base, p.head)
	if err != nil {
		return &archive.DataError{Err: err}
	}
	s := &supplier{base: p.base.Files, reference: of, table: table, kept: p.keptFor(table)}
	if body != nil {
		s.body = bufio.NewReaderSize(body, 64<<10)
	}
	err = use(s.next)
	if _, isOfData := errors.AsType[*archive.DataError](err); !isOfData || isAltered(err) || s.bodyFailed {
		return err
	}
	if fault := p.CheckBase(ctx, table); fault != nil {
		return fault
	}
	return err
}

// A supplier reads the records of a body.
type supplier struct {
	base      archive.Files
	reference *reference
	table     *archive.Table
	kept      map[int]int

	body       stream // nil if every file is kept
	bodyFailed bool
}

func (s *supplier) next(frame int, parts []archive.Part) (archive.Supplied, error) {
	kind, data, err := s.readRecord(s.table.Frames[frame])
	if err != nil {
		s.bodyFailed = true
		return archive.Supplied{}, err
	}
	if kind == storedRecord {
		return archive.Supplied{Stored: data}, nil
	}
	return archive.Supplied{Fill: func(ctx context.Context, raw []byte) error {
		if err := s.fillKept(ctx, parts, raw); err != nil {
			return err
		}
		return s.fillChanged(data, changedParts(parts, s.kept), raw)
	}}, nil
}

func (s *supplier) readRecord(frame archive.Frame) (kind byte, data []byte, err error) {
	if s.body == nil {
		return keptRecord, nil, nil
	}
	kind, err = s.body.ReadByte()
	switch {
	case err != nil:
		err = cutShort(err)
	case kind == storedRecord:
		data, err = readExactly(s.body, frame.StoredSize)
	case kind == segmentRecord:
		data, err = readSized(s.body, largestSegment(frame.Size))
	case kind != keptRecord:
		err = errMalformed
	}
	return kind, data, err
}

func (s *supplier) fillKept(ctx context.Context, parts []archive.Part, raw []byte) error {
	for _, part := range parts {
		if s.kept[part.Member] == 0 {
			continue
		}
		if err := s.base.ReadFile(ctx, s.kept[part.Member], part.In(raw), part.Offset); err != nil {
			return err
		}
	}
	return nil
}

func (s *supplier) fillChanged(encoded []byte, parts []archive.Part, raw []byte) error {
	if len(parts) == 0 {
		return nil
	}
	reader := segmentReaders.Get().(*segmentReader)
	defer segmentReaders.Put(reader)
	places := make([][]byte, len(parts))
	for i, part := range parts {
		places[i] = part.In(raw)
	}
	return reader.expand(places, encoded, s.reference)
}

// applied is the outcome of [Patch.Apply].
type applied struct {
	base    archive.Files
	table   *archive.Table
	kept    map[int]int
	changed *os.File // has files at their offsets in the decoded stream
}

func (a *applied) store(part archive.Part, content []byte) error {
	if a.kept[part.Member] != 0 {
		return nil
	}
	_, err := a.changed.WriteAt(content, a.table.Members[part.Member-1].Offset+part.Offset)
	return err
}

func (a *applied) ReadFile(ctx context.Context, number int, p []byte, offset int64) error {
	if a.kept[number] != 0 {
		return a.base.ReadFile(ctx, a.kept[number], p, offset)
	}
	_, err := a.changed.ReadAt(p, a.table.Members[number-1].Offset+offset)
	return err
}

func (a *applied) Close() error { return a.changed.Close() }
