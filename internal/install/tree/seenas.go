package tree

import (
	"os"
	"path/filepath"
	"strings"
)

// This file is for a tree that is made in one place and used in another, as in an image.

// Seen returns a text with the root as the tree's users will see it.
func (in *Installer) Seen(text string) string {
	if in.SeenAs == "" {
		return text
	}
	return strings.ReplaceAll(text, in.Root, in.SeenAs)
}

// RecordFolder returns where, below its root, a tree has the record of the package in a folder.
func RecordFolder(folder string) string { return change{folder: folder}.record() }

// DropWorkFolders removes the folders of locks and of unfinished work, from a tree that nobody else uses.
func (in *Installer) DropWorkFolders() error {
	for _, folder := range []string{locksFolder, stagingFolder} {
		if err := os.RemoveAll(filepath.Join(in.Root, folder)); err != nil {
			return err
		}
	}
	return nil
}
