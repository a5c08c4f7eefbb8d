package store

import (
	"os"
	"path/filepath"

	"rcache/buildcache"
)

// RecordedPointer returns the pointer that the package was verified by.
func (i Installed) RecordedPointer() ([]byte, error) { return i.recorded(pointerFile) }

// RecordedBlob returns one of the package's blobs as it was stored, unverified.
func (i Installed) RecordedBlob(role buildcache.BlobRole) ([]byte, error) {
	return i.recorded(string(role))
}

func (i Installed) recorded(name string) ([]byte, error) {
	root, folder := filepath.Split(i.Prefix)
	return os.ReadFile(filepath.Join(root, recordsFolder, folder, name))
}
