package steady

import (
	"bytes"
	"encoding/csv"
	"os"
	"path/filepath"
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
	var edited bytes.Buffer
	writer := csv.NewWriter(&edited)
	writer.UseCRLF = bytes.Contains(text, []byte("\r\n"))
	if err := writer.WriteAll(rows); err != nil {
		return err
	}
	return rewrite(record, edited.Bytes())
}
