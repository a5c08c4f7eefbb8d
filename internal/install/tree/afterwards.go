package tree

import (
	"os"
	"path/filepath"
	"strings"

	"rcache/internal/disk"
)

// This file has what an install does for a package beyond its own files.

// LicensesFolder is where a tree offers the site's licence files, below its root. Packages hold links into it.
const LicensesFolder = ownFolder + "/licenses"

func (in *Installer) warnOfHook(item *Item) {
	if item.InstallHook {
		const format = "%s: its recipe's after-install hook was not run by its build, and an install reads no recipe"
		in.Progress.Warnf(format, item.Ref)
	}
}

// offerLicenses leads the links in some packages to the site's licences, or says where those belong.
// A package is whole without its licence, so nothing here fails an install.
func (in *Installer) offerLicenses(items []*Item) {
	for _, item := range items {
		if filepath.IsLocal(item.LicenseFile) {
			in.offerLicense(item)
		}
	}
}

func (in *Installer) offerLicense(item *Item) {
	offered := filepath.Join(in.rootOf(item.Ref), LicensesFolder)
	advice := "put it there, or set config:license_dir and install again"
	if in.Licenses != "" {
		advice = "put it in " + filepath.Join(in.Licenses, item.LicenseFile)
		folder, _, _ := strings.Cut(item.LicenseFile, "/")
		if err := in.linkLicenses(filepath.Join(in.Licenses, folder), filepath.Join(offered, folder)); err != nil {
			advice = err.Error()
		}
	}
	if file := filepath.Join(offered, item.LicenseFile); !disk.Resolves(file) {
		in.Progress.Warnf("%s needs a licence, and finds none in %s; %s", item.Ref, in.Seen(file), advice)
	}
}

// linkLicenses leaves alone what a user has put in the link's place.
func (in *Installer) linkLicenses(target, link string) error {
	old, notALink := os.Readlink(link)
	if old == target || notALink != nil && disk.Exists(link) {
		return nil
	}
	grant, err := in.SharedGrant()
	if err != nil {
		return err
	}
	if err := grant.MakeFolder(filepath.Dir(link)); err != nil {
		return err
	}
	return disk.Symlink(target, link)
}
