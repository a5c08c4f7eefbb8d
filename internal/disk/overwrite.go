package disk

import (
	"errors"
	"os"
)

// Edit lets change write to an existing file. It restores the file's mode,
// which may forbid the write, and whose set-user-ID bit the write clears.
func Edit(path string, change func(*os.File) error) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if err := os.Chmod(path, info.Mode()|0o200); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err == nil {
		err = change(file)
		err = errors.Join(err, file.Close())
	}
	return errors.Join(err, os.Chmod(path, info.Mode()))
}

// Overwrite is Edit for one range of bytes.
func Overwrite(path string, data []byte, offset int64) error {
	return Edit(path, func(file *os.File) error {
		_, err := file.WriteAt(data, offset)
		return err
	})
}
