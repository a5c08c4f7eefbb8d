// Package unpack extracts source archives: zip, and tar with any usual
// compression. It never writes outside the folder that it is given.
package unpack

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"compress/bzip2"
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
	if magic, _ := in.Peek(4); string(magic) == "PK\x03\x04" || string(magic) == "PK\x05\x06" {
		err = extractZip(ctx, file, w)
	} else {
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
			const compressions = "gzip, bzip2, xz, zstd or compress"
			return fmt.Errorf("it is neither a zip file nor a tar file, plain or in %s: %w", compressions, err)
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

func extractZip(ctx context.Context, file *os.File, w *writer) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	archive, err := zip.NewReader(file, info.Size())
	if err != nil {
		return fmt.Errorf("the archive is damaged: %w", err)
	}
	const methodBzip2 = 12
	readBzip2 := func(r io.Reader) io.ReadCloser { return io.NopCloser(bzip2.NewReader(r)) }
	archive.RegisterDecompressor(methodBzip2, readBzip2)
	for _, entry := range archive.File {
		content, err := entry.Open()
		if err != nil {
			return fmt.Errorf("%q: %w", entry.Name, err)
		}
		m := member{name: entry.Name, mode: entry.Mode(), time: entry.Modified, content: content}
		if madeOnDOS := entry.CreatorVersion>>8 == 0; madeOnDOS && !strings.Contains(m.name, "/") {
			m.name = strings.ReplaceAll(m.name, `\`, "/")
		}
		if strings.HasSuffix(m.name, "/") {
			m.mode |= fs.ModeDir | 0o755
		}
		err = w.add(m)
		content.Close() // Reading has reported any damage.
		if err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}
