package audit

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"rcache/fetch/unpack"
)

// searchLimit bounds the time that one large or endless file can take.
const searchLimit = 64 << 20

// Compressed reports the compressed files under dir that hold text, which no relocation can reach there.
func Compressed(ctx context.Context, dir, text string) ([]Finding, error) {
	found := findings{}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && holdsCompressed(path, []byte(text)) {
			found.add("holds the build root in compressed data, where it cannot be relocated", strings.TrimPrefix(path, dir+"/"))
		}
		return cmp.Or(err, ctx.Err())
	})
	return found.sorted(), err
}

// holdsCompressed takes a file that does not decompress for one that does not hold the text.
func holdsCompressed(path string, text []byte) bool {
	switch filepath.Ext(path) {
	case ".gz", ".tgz", ".bz2", ".xz", ".zst", ".rds":
		file, err := os.Open(path)
		if err != nil {
			return false
		}
		defer file.Close()
		content, err := unpack.Decompress(file)
		return err == nil && holds(content, text)
	case ".zip", ".jar", ".whl", ".egg":
		archive, err := zip.OpenReader(path)
		if err != nil {
			return false
		}
		defer archive.Close()
		for _, member := range archive.File {
			if content, err := member.Open(); err == nil && holds(content, text) {
				return true
			}
		}
	}
	return false
}

func holds(content io.ReadCloser, text []byte) bool {
	defer content.Close()
	data, _ := io.ReadAll(io.LimitReader(content, searchLimit))
	return bytes.Contains(data, text)
}
