package delta

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"math"
)

// fileSegment is how much of a single file each segment gives.
const fileSegment = 4 << 20

// MakeFile writes the differences of one file from another. Past limit bytes,
// or if the two seem to have nothing in common, it returns [ErrNoGain].
func MakeFile(ctx context.Context, w io.Writer, base, target *io.SectionReader, limit int64) error {
	of := referenceOf(base)
	if target.Size() > sampleSize {
		err := probe(ctx, of, target.Size(), func(place float64) ([]byte, []stretch, error) {
			offset := int64(place * float64(target.Size()-sampleSize))
			return readStretch(target, offset, sampleSize, of, nil)
		})
		if err != nil {
			return err
		}
	}
	return writeFile(ctx, &output{to: w, limit: limit}, of, target)
}

func writeFile(ctx context.Context, out *output, of *reference, target *io.SectionReader) error {
	if err := out.write(binary.AppendUvarint(nil, uint64(target.Size()))); err != nil {
		return err
	}
	count := int((target.Size() + fileSegment - 1) / fileSegment)
	return writeRecords(ctx, out, of, count, 0, func(_ context.Context, m *maker, number int) ([]byte, error) {
		offset := int64(number) * fileSegment
		content, stretches, err := readStretch(target, offset, min(fileSegment, target.Size()-offset), of, m.content)
		if err != nil {
			return nil, err
		}
		m.content = content
		var s segment
		err = m.describe(&s, content, stretches)
		var record encoder
		record.bytes(s.encode())
		return record, err
	})
}

func readStretch(file *io.SectionReader, offset, size int64, of *reference, buffer []byte) ([]byte, []stretch, error) {
	content := resize(buffer, size)
	_, err := io.ReadFull(io.NewSectionReader(file, offset, size), content)
	return content, []stretch{stretchAt(offset, size, file.Size(), extent{0, of.size})}, err
}

// ApplyFile writes the file that [MakeFile] described, if that has at most limit bytes.
// It checks nothing: the caller must know the file's digest.
func ApplyFile(ctx context.Context, w io.Writer, base *io.SectionReader, differences io.Reader, limit int64) error {
	from := bufio.NewReader(differences)
	size, err := binary.ReadUvarint(from)
	if err != nil {
		return cutShort(err)
	}
	if size > uint64(limit) {
		return errMalformed
	}
	of := referenceOf(base)
	reader := segmentReaders.Get().(*segmentReader)
	defer segmentReaders.Put(reader)
	var content []byte
	for left := int64(size); left > 0 && ctx.Err() == nil; left -= fileSegment {
		encoded, err := readSized(from, largestSegment(fileSegment))
		if err != nil {
			return err
		}
		content = resize(content, min(left, fileSegment))
		if err := reader.expand([][]byte{content}, encoded, of); err != nil {
			return err
		}
		if _, err := w.Write(content); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func makeBlob(ctx context.Context, base, target []byte) ([]byte, error) {
	var differences bytes.Buffer
	out := &output{to: &differences, limit: math.MaxInt64}
	err := writeFile(ctx, out, referenceOf(sectionOf(base)), sectionOf(target))
	return differences.Bytes(), err
}

func sectionOf(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}
