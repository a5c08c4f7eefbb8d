// Package unpack extracts source archives: zip, 7z, and tar with any usual
// compression. It never writes outside the folder that it is given.
package unpack

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Tree makes the folder dir, which must not exist, from an archive. If the
// archive holds one folder and otherwise only hidden files, that folder becomes
// dir and its name is returned. On failure nothing is left.
//
// Files keep their times, which make relies on. A link may point anywhere, but
// an archive that would write through one, or names a path outside, is refused.
func Tree(ctx context.Context, archive, dir string) (top string, err error) {
	scratch, err := os.MkdirTemp(filepath.Dir(dir), ".unpack-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	all := filepath.Join(scratch, "all")
	if err := extract(ctx, archive, all); err != nil {
		return "", err
	}
	entries, err := os.ReadDir(all)
	if err != nil {
		return "", err
	}
	var visible []fs.DirEntry
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			visible = append(visible, entry)
		}
	}
	if len(visible) == 1 && visible[0].IsDir() {
		top = visible[0].Name()
	}
	return top, os.Rename(filepath.Join(all, top), dir)
}

func extract(ctx context.Context, archive, dir string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	w, err := newWriter(dir)
	if err != nil {
		return err
	}
	defer w.close()
	in := bufio.NewReaderSize(file, bufferSize)
	switch magic, _ := in.Peek(4); string(magic) {
	case "PK\x03\x04", "PK\x05\x06":
		err = extractZip(ctx, file, w)
	case sevenZipMagic:
		err = extract7z(ctx, file, w)
	default:
		err = extractTar(ctx, in, w)
	}
	if err != nil {
		return err
	}
	return w.finish()
}

func extractTar(ctx context.Context, compressed io.Reader, w *writer) error {
	plain, err := Decompress(compressed)
	if err != nil {
		return err
	}
	defer plain.Close()
	ahead := readAhead(plain)
	defer ahead.Close()
	archive := tar.NewReader(ahead)
	for count := 0; ctx.Err() == nil; count++ {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF) && count > 0:
			return nil
		case err != nil && count == 0:
			const compressions = "gzip, bzip2, xz, lzip, zstd or compress"
			return fmt.Errorf("it is neither a zip, a 7z nor a tar file, plain or in %s: %w", compressions, err)
		case err != nil:
			return fmt.Errorf("the archive is damaged: %w", err)
		}
		m := member{name: header.Name, mode: header.FileInfo().Mode(), time: header.ModTime, content: archive}
		switch header.Typeflag {
		case tar.TypeLink:
			m.hardLink = header.Linkname
		case tar.TypeSymlink:
			m.content = strings.NewReader(header.Linkname)
		case tar.TypeXGlobalHeader, 'V': // comments and volume labels
			continue
		}
		if err := w.add(m); err != nil {
			return err
		}
	}
	return ctx.Err()
}
