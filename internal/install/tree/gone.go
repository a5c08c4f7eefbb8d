package tree

import (
	"fmt"

	"rcache/internal/disk"
)

// IsGone reports whether the package of a prefix is known to be uninstalled. It fails if the prefix is there
// without its record: such a package is not listed as installed, but its users still run it.
func IsGone(prefix string) (bool, error) {
	// An uninstall and an install can each come between the two looks, so one miss proves nothing.
	const looks = 3
	for range looks {
		present, err := disk.Present(prefix)
		if !present {
			return err == nil, err
		}
		_, isInstalled, err := At(prefix)
		if isInstalled || err != nil {
			return false, err
		}
	}
	return false, fmt.Errorf("%s is there but has no record that can be read; "+
		"install that package again, or remove the folder", prefix)
}
