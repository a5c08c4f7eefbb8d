package delta

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	"rcache/buildcache/archive"
	"rcache/internal/parallel"
)

// Options tune [Make].
type Options struct {
	Jobs  int      // 0 means all cores, up to 4
	Roles []string // the target's blobs that travel in the head
	Limit int64    // the largest delta that is of use; 0 means the size of the target's archive and those blobs

	// Shun lists members of the base that the receiver may not have intact.
	Shun []int

	// CheckRepack carries whole each frame that this release would not pack to the signed bytes.
	// It costs one compression of the target, whose Files must be an [archive.Stored].
	CheckRepack bool
}

// Made describes a delta.
type Made struct {
	Size, HeadSize int64
}

// Make writes the delta from base to target. After [ErrNoGain] it may have written a part.
// The same two packages give the same bytes.
func Make(ctx context.Context, w io.Writer, base, target *Package, o Options) (Made, error) {
	m := &making{Options: o, base: base, target: target}
	m.stored, _ = target.Files.(inArchive)
	if o.CheckRepack && m.stored == nil {
		return Made{}, errors.New("only an archive can be checked against its repacking")
	}
	if err := m.prepare(ctx); err != nil {
		return Made{}, err
	}
	out := &output{to: w, limit: m.limit()}
	if err := m.writeHead(ctx, out); err != nil {
		return Made{}, err
	}
	made := Made{HeadSize: out.size}
	if o.CheckRepack {
		m.repacker = archive.NewRepacker(target.Table)
	}
	err := writeRecords(ctx, out, m.reference, len(m.parts), o.Jobs, m.makeRecord)
	made.Size = out.size
	return made, err
}

// inArchive are files that an [archive.Stored] reads.
type inArchive interface {
	archive.Files
	Frame(ctx context.Context, index int) ([]byte, error)
}

// A making is one run of Make.
type making struct {
	Options
	base, target *Package
	stored       inArchive // the target's files, if they are in an archive
	repacker     *archive.Repacker
	parts        [][]archive.Part // of the target, by frame

	head      head
	reference *reference
	kept      map[int]int    // by member of the target, the base's that has its content
	changed   []int          // the target's other files
	likes     map[int]extent // by member of the target, the file of the reference that is most like it
}

func (m *making) limit() int64 {
	if m.Limit > 0 {
		return m.Limit
	}
	limit := m.target.Table.StoredSize()
	for _, role := range m.Roles {
		limit += int64(len(m.target.Blobs[role]))
	}
	return limit
}

func (m *making) prepare(ctx context.Context) (err error) {
	m.parts, err = m.target.Table.Parts()
	if err != nil {
		return err
	}
	m.head.prefixes = pairPrefixes(m.base.Prefixes, m.target.Prefixes)
	m.head.shunned = slices.Compact(slices.Sorted(slices.Values(m.Shun)))
	if err := m.match(ctx); err != nil {
		return err
	}
	// A probe that meets a damaged file of an installed base can go on without it.
	if err := m.probe(ctx); err != nil && !isAltered(err) {
		return err
	}
	if _, isChecked := m.base.Files.(inArchive); isChecked {
		return nil
	}
	altered, err := alteredFiles(ctx, m.base, m.head.sources, m.Jobs)
	if err != nil || len(altered) == 0 {
		return err
	}
	m.head.shunned = slices.Sorted(slices.Values(slices.AppendSeq(m.head.shunned, maps.Keys(altered))))
	return m.match(ctx)
}

func isAltered(err error) bool {
	_, found := errors.AsType[*archive.AlteredError](err)
	return found
}

// alteredFiles returns, by member number, what is wrong with those of a package's files that are not intact.
func alteredFiles(ctx context.Context, of *Package, numbers []int, jobs int) (map[int]error, error) {
	_, errs := parallel.Attempt(makerCount(jobs), numbers, func(number int) (struct{}, error) {
		return struct{}{}, of.Table.CheckFile(ctx, of.Files, number)
	})
	altered := map[int]error{}
	for i, err := range errs {
		if isAltered(err) {
			altered[numbers[i]] = err
		} else if err != nil {
			return nil, err
		}
	}
	return altered, nil
}

// match decides from the two tables which files are kept, and which make up the reference.
func (m *making) match(ctx context.Context) (err error) {
	m.kept = keptFiles(m.base.Table, m.target.Table, m.head.shunned)
	m.changed = nil
	inTarget := map[content]bool{}
	for i, member := range m.target.Table.Members {
		inTarget[contentOf(member)] = true
		if member.Size > 0 && m.kept[i+1] == 0 {
			m.changed = append(m.changed, i+1)
		}
	}
	var usable, sources []int
	for i, member := range m.base.Table.Members {
		if _, isShunned := slices.BinarySearch(m.head.shunned, i+1); isShunned || member.Size == 0 {
			continue
		}
		usable = append(usable, i+1)
		// The content of a file that is gone may turn up under any name.
		if len(m.changed) > 0 && !inTarget[contentOf(member)] {
			sources = append(sources, i+1)
		}
	}
	pairs := pairFiles(m.base.Table, m.target.Table, usable, m.changed)
	sources = slices.AppendSeq(sources, maps.Values(pairs))
	slices.Sort(sources)
	m.head.sources = slices.Compact(sources)
	m.reference, err = newReference(ctx, m.base, &m.head)
	if err != nil {
		return err
	}
	m.likes = map[int]extent{}
	for number, like := range pairs {
		i, _ := slices.BinarySearch(m.head.sources, like)
		m.likes[number] = m.reference.files[i].extent
	}
	return nil
}

// probe gives up early on a package that keeps few files, unless samples of the others resemble the base.
func (m *making) probe(ctx context.Context) error {
	var changed, paired int64
	for _, number := range m.changed {
		changed += m.sizeOf(number)
		if m.likes[number].size > 0 {
			paired += m.sizeOf(number)
		}
	}
	const leastKeptShare = 32
	total := m.target.Table.ContentSize()
	if changed <= sampleSize || total-changed >= total/leastKeptShare {
		return nil
	}
	return probe(ctx, m.reference, paired, func(place float64) ([]byte, []stretch, error) {
		parts := m.pairedParts(int64(place*float64(max(paired-sampleSize, 0))), sampleSize)
		return m.readParts(ctx, parts, nil)
	})
}

func (m *making) sizeOf(number int) int64 { return m.target.Table.Members[number-1].Size }

// pairedParts returns a range of the changed files that have a like one, taken end to end.
func (m *making) pairedParts(skip, size int64) (parts []archive.Part) {
	for _, number := range m.changed {
		switch {
		case m.likes[number].size == 0:
		case skip >= m.sizeOf(number):
			skip -= m.sizeOf(number)
		case size > 0:
			part := archive.Part{Member: number, Offset: skip, Size: min(size, m.sizeOf(number)-skip)}
			parts = append(parts, part)
			size -= part.Size
			skip = 0
		}
	}
	return parts
}

// readParts returns parts of the target end to end, in buffer if that is large enough.
func (m *making) readParts(ctx context.Context, parts []archive.Part, buffer []byte) ([]byte, []stretch, error) {
	content := resize(buffer[:0], archive.TotalSize(parts))
	stretches := make([]stretch, len(parts))
	rest := content
	for i, part := range parts {
		if err := m.target.Files.ReadFile(ctx, part.Member, rest[:part.Size], part.Offset); err != nil {
			return nil, nil, err
		}
		rest = rest[part.Size:]
		stretches[i] = stretchAt(part.Offset, part.Size, m.sizeOf(part.Member), m.likes[part.Member])
	}
	return content, stretches, nil
}

// changedParts returns those that a segment must give.
func changedParts(parts []archive.Part, kept map[int]int) []archive.Part {
	return slices.DeleteFunc(slices.Clone(parts), func(part archive.Part) bool { return kept[part.Member] != 0 })
}

func (m *making) writeHead(ctx context.Context, out *output) error {
	m.head.blobs = map[string][]byte{}
	for _, role := range m.Roles {
		blob, exists := m.target.Blobs[role]
		if !exists {
			continue
		}
		differences, err := makeBlob(ctx, m.base.Blobs[role], blob)
		if err != nil {
			return err
		}
		m.head.blobs[role] = differences
	}
	return out.write(m.head.encode())
}

func (m *making) makeRecord(ctx context.Context, by *maker, frame int) ([]byte, error) {
	if m.CheckRepack {
		err := m.checkRepack(ctx, frame)
		if errors.Is(err, archive.ErrOtherPacker) {
			return m.storedRecord(ctx, frame)
		}
		if err != nil {
			return nil, err
		}
	}
	parts := changedParts(m.parts[frame], m.kept)
	if len(parts) == 0 {
		return []byte{keptRecord}, nil
	}
	var s segment
	for _, portion := range portions(parts) {
		content, stretches, err := m.readParts(ctx, portion, by.content)
		if err != nil {
			return nil, err
		}
		by.content = content
		if err := by.describe(&s, content, stretches); err != nil {
			return nil, err
		}
	}
	encoded := s.encode()
	if m.stored != nil && int64(len(encoded)) >= m.target.Table.Frames[frame].StoredSize {
		return m.storedRecord(ctx, frame)
	}
	record := encoder{segmentRecord}
	record.bytes(encoded)
	return record, nil
}

// portions divides the parts of a long frame, so that it takes no more memory to describe than a short one.
func portions(parts []archive.Part) (all [][]archive.Part) {
	const portionSize = 5 << 20
	var room int64
	for _, part := range parts {
		for part.Size > 0 {
			if room == 0 {
				all = append(all, nil)
				room = portionSize
			}
			first := part
			first.Size = min(part.Size, room)
			all[len(all)-1] = append(all[len(all)-1], first)
			room -= first.Size
			part.Offset += first.Size
			part.At += first.Size
			part.Size -= first.Size
		}
	}
	return all
}

func (m *making) storedRecord(ctx context.Context, frame int) ([]byte, error) {
	stored, err := m.stored.Frame(ctx, frame)
	return append([]byte{storedRecord}, stored...), err
}

func (m *making) checkRepack(ctx context.Context, frame int) error {
	stored, err := m.stored.Frame(ctx, frame)
	if err != nil {
		return err
	}
	return m.repacker.Check(ctx, frame, m.parts[frame], stored)
}
