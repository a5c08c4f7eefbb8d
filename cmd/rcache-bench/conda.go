package main

import (
	"archive/zip"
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
	defer file.Close()
	content, err := os.Open(filepath.Join(work, "tree.tar.zst"))
	if err != nil {
		return err
	}
	defer content.Close()
	archive := zip.NewWriter(file)
	member, err := archive.CreateHeader(&zip.FileHeader{Name: "pkg-tree-1-0.tar.zst", Method: zip.Store})
	if err != nil {
		return err
	}
	if _, err := io.Copy(member, content); err != nil {
		return err
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return file.Close()
}
