package relocate

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"rcache/internal/disk"
)

// TidyRPaths shortens the RPATH or RUNPATH of each ELF file under root, in place. It drops repeats and
// the entries that keep refuses. The tag and the order stay.
func TidyRPaths(root string, keep func(entry string) bool) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		spans, err := spansOf(path)
		for _, span := range spans {
			if tidied := tidy(span, keep); tidied != nil {
				err = errors.Join(err, disk.Overwrite(path, tidied, span.Offset))
			}
		}
		return err
	})
}

func spansOf(path string) ([]Span, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }() // only read
	_, spans := readELF(f)
	return spans, nil
}

// tidy returns the bytes to write over the start of a span, or nil. They end before the last
// slash, since a symbol's name may share what follows it.
func tidy(span Span, keep func(string) bool) []byte {
	if span.Kind != RPath && span.Kind != RunPath {
		return nil
	}
	var kept []string
	for entry := range strings.SplitSeq(string(span.Text), ":") {
		if !slices.Contains(kept, entry) && keep(entry) {
			kept = append(kept, entry)
		}
	}
	text, room := strings.Join(kept, ":"), bytes.LastIndexByte(span.Text, '/')
	if len(text) > room {
		return nil
	}
	return append([]byte(text), make([]byte, room+1-len(text))...)
}
