package main

import (
	"archive/zip"
	"errors"
	"io"
	"os"
	"path/filepath"
)

// writeConda wraps the pipeline's own tarball as a conda package, so that both
// decode the same bytes. micromamba's packer takes minutes for a large tree.
func writeConda(work string) error {
	file, err := os.Create(filepath.Join(work, "tree-1-0.conda"))
	if err != nil {
		return err
	}
	archive := zip.NewWriter(file)
	add := func(name, source string) error {
		content, err := os.Open(filepath.Join(work, source))
		if err != nil {
			return err
		}
		defer content.Close()
		member, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store})
		if err == nil {
			_, err = io.Copy(member, content)
		}
		return err
	}
	return errors.Join(add("pkg-tree-1-0.tar.zst", "tree.tar.zst"), archive.Close(), file.Close())
}
