package unpack

import (
	"archive/zip"
	"bytes"
	"compress/bzip2"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
)

const methodBzip2 = 12

func extractZip(ctx context.Context, file *os.File, w *writer) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	archive, err := zip.NewReader(file, info.Size())
	if err != nil {
		return fmt.Errorf("the archive is damaged: %w", err)
	}
	hasOtherMethod := func(entry *zip.File) bool {
		return !slices.Contains([]uint16{zip.Store, zip.Deflate, methodBzip2}, entry.Method)
	}
	if slices.ContainsFunc(archive.File, hasOtherMethod) {
		return extractByUnzip(ctx, file, archive, w)
	}
	readBzip2 := func(r io.Reader) io.ReadCloser { return io.NopCloser(bzip2.NewReader(r)) }
	archive.RegisterDecompressor(methodBzip2, readBzip2)
	return addZipMembers(ctx, archive, w, (*zip.File).Open)
}

func addZipMembers(
	ctx context.Context, archive *zip.Reader, w *writer, open func(*zip.File) (io.ReadCloser, error),
) error {
	for _, entry := range archive.File {
		content, err := open(entry)
		if err != nil {
			return fmt.Errorf("%q: %w", entry.Name, err)
		}
		m := member{name: entry.Name, mode: entry.Mode(), time: entry.Modified}
		if madeOnDOS := entry.CreatorVersion>>8 == 0; madeOnDOS && !strings.Contains(m.name, "/") {
			m.name = strings.ReplaceAll(m.name, `\`, "/")
		}
		if strings.HasSuffix(m.name, "/") {
			m.mode |= fs.ModeDir | 0o755
		}
		if err := w.addAndClose(ctx, m, content); err != nil {
			return err
		}
	}
	return nil
}

// extractByUnzip is for methods that no Go library decodes, such as Deflate64, which Windows uses for large files.
// The program only prints the content of one member after the other, so the names still pass our checks.
func extractByUnzip(ctx context.Context, file *os.File, archive *zip.Reader, w *writer) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var complaint bytes.Buffer
	unzip := exec.CommandContext(ctx, "unzip", "-p", "/dev/fd/3")
	unzip.ExtraFiles = []*os.File{file}
	unzip.Env = []string{} // $UNZIP holds options
	unzip.Stderr = &complaint
	contents, err := unzip.StdoutPipe()
	if err != nil {
		return err
	}
	if err := unzip.Start(); err != nil {
		return fmt.Errorf("its method of compression, such as Deflate64, needs the program unzip: %w", err)
	}
	err = addZipMembers(ctx, archive, w, func(entry *zip.File) (io.ReadCloser, error) {
		return nextBytes{io.LimitReader(contents, int64(entry.UncompressedSize64))}, nil
	})
	if err != nil {
		stop()
		_ = unzip.Wait() // it was killed
		return err
	}
	surplus, _ := io.Copy(io.Discard, contents)
	// The status 1 stands for a mere warning.
	if err := unzip.Wait(); err != nil && unzip.ProcessState.ExitCode() != 1 {
		return fmt.Errorf("unzip: %s (%w)", strings.Join(strings.Fields(complaint.String()), " "), err)
	}
	if surplus > 0 {
		return errors.New("the archive is damaged: its members are longer than it says")
	}
	return nil
}

// nextBytes are one member's part of a stream. Closing skips what was not read.
type nextBytes struct{ io.Reader }

func (n nextBytes) Close() error {
	_, err := io.Copy(io.Discard, n.Reader)
	return err
}
