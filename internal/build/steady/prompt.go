package steady

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"rcache/internal/disk"
)

// renamePrompt is for a prefix that is a virtual environment of Python. Its scripts put the name of
// that folder into the shell's prompt. The name ends with the hash, which no install would change there.
func renamePrompt(prefix string) error {
	folder := filepath.Base(prefix)
	end := strings.LastIndexByte(folder, '-')
	if end < 0 || !disk.Exists(filepath.Join(prefix, "pyvenv.cfg")) {
		return nil
	}
	// After a slash, the name is a part of the prefix.
	bareName := regexp.MustCompile(`([^/])` + regexp.QuoteMeta(folder))
	for _, name := range []string{"activate", "activate.csh", "activate.fish"} {
		script := filepath.Join(prefix, "bin", name)
		if info, err := os.Lstat(script); err != nil || !info.Mode().IsRegular() {
			continue
		}
		old, err := os.ReadFile(script)
		if err != nil {
			return err
		}
		if text := bareName.ReplaceAll(old, []byte("${1}"+folder[:end])); !bytes.Equal(text, old) {
			if err := rewrite(script, text); err != nil {
				return err
			}
		}
	}
	return nil
}

func rewrite(path string, text []byte) error {
	return disk.Edit(path, func(file *os.File) error {
		if err := file.Truncate(0); err != nil {
			return err
		}
		_, err := file.Write(text)
		return err
	})
}
