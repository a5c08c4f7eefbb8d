package disk

import "os"

// Scratch returns a new file in [os.TempDir]. It has no name, so it cannot outlive a killed process.
func Scratch() (*os.File, error) {
	file, err := os.CreateTemp("", "rcache-spool-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}
