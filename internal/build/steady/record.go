package steady

import (
	"bytes"
	"encoding/csv"
	"os"
	"path/filepath"

	"rcache/internal/disk"
)

// dropStaleDigests edits the RECORD of a Python distribution, which has the path, digest and size of each
// file. For a file that names a prefix the last two are wrong after any install, as they are for one that
// was just changed. The format lets them be empty.
func (f *fixer) dropStaleDigests(record string) error {
	const pathField, digestField, sizeField = 0, 1, 2
	text, err := os.ReadFile(record)
	if err != nil {
		return err
	}
	reader := csv.NewReader(bytes.NewReader(text))
	reader.FieldsPerRecord = 3
	rows, err := reader.ReadAll()
	if err != nil {
		return nil //nolint:nilerr // it is some other file of that name
	}
	isChanged := false
	for _, row := range rows {
		path := filepath.Join(record, "..", "..", row[pathField])
		if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || row[digestField] == "" {
			continue
		}
		sites, err := f.sitesOf(path)
		if err != nil {
			return err
		}
		if sites != nil || f.changed[path] {
			row[digestField], row[sizeField] = "", ""
			isChanged = true
		}
	}
	if !isChanged {
		return nil
	}
	return disk.Edit(record, func(file *os.File) error {
		if err := file.Truncate(0); err != nil {
			return err
		}
		writer := csv.NewWriter(file)
		writer.UseCRLF = bytes.Contains(text, []byte("\r\n"))
		return writer.WriteAll(rows)
	})
}
