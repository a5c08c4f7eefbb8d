package unpack

import (
	"context"
	"fmt"
	"os"

	"github.com/bodgit/sevenzip"
)

const sevenZipMagic = "7z\xbc\xaf"

func extract7z(ctx context.Context, file *os.File, w *writer) (err error) {
	// The library trusts the counts in a header, and panics if they do not agree.
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("the archive is damaged: %v", fault)
		}
	}()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	archive, err := sevenzip.NewReader(file, info.Size())
	if err != nil {
		return fmt.Errorf("the archive is damaged: %w", err)
	}
	for _, entry := range archive.File {
		content, err := entry.Open()
		if err != nil {
			return fmt.Errorf("%q: %w", entry.Name, err)
		}
		m := member{name: entry.Name, mode: entry.Mode(), time: entry.Modified}
		if err := w.addAndClose(ctx, m, content); err != nil {
			return err
		}
	}
	return nil
}
