package steady

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"rcache/internal/disk"
	"rcache/relocate"
)

const (
	gzipMagic      = "\x1f\x8b\x08"
	gzipHeaderSize = 10
	archiveMagic   = "!<arch>\n"
)

// isOfThisBuild tells a time that a tool has just written from one that came with the
// source. A file with the latter stays as it is, since the package may know its checksum.
func (f *fixer) isOfThisBuild(seconds int64) bool {
	const clockSkew = 5 * time.Minute // of a file server
	return time.Unix(seconds, 0).After(f.Start.Add(-clockSkew))
}

// clearGzipTime does what gzip's option -n would have done to the time.
func (f *fixer) clearGzipTime(path string, header []byte) error {
	const flagsField, timeField, hasHeaderChecksum = 3, 4, 0x02
	seconds := binary.LittleEndian.Uint32(header[timeField:])
	if header[flagsField]&hasHeaderChecksum != 0 || !f.isOfThisBuild(int64(seconds)) {
		return nil
	}
	return f.overwrite(path, make([]byte, 4), timeField)
}

// clearArchiveStamps does to a static library what ar's option D would have done to its times and owners.
func (f *fixer) clearArchiveStamps(path string, content io.ReaderAt) error {
	const headerSize, timeField, timeSize = 60, 16, 12
	var stamps []int64
	isNew := false
	for _, start := range relocate.ArchiveMembers(content) {
		field := make([]byte, timeSize)
		offset := start - headerSize + timeField
		if _, err := content.ReadAt(field, offset); err != nil {
			return err
		}
		seconds, err := strconv.ParseInt(strings.TrimSpace(string(field)), 10, 64)
		// A member of the source has its old time, but the builder for its owner.
		if err == nil && seconds != 0 {
			stamps = append(stamps, offset)
			isNew = isNew || f.isOfThisBuild(seconds)
		}
	}
	if !isNew {
		return nil
	}
	timeUserAndGroup := fmt.Appendf(nil, "%-12d%-6d%-6d", 0, 0, 0)
	f.changed[path] = true
	return disk.Edit(path, func(file *os.File) error {
		for _, offset := range stamps {
			if _, err := file.WriteAt(timeUserAndGroup, offset); err != nil {
				return err
			}
		}
		return nil
	})
}
