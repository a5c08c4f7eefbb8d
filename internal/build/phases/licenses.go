package phases

import (
	"fmt"
	"path/filepath"

	"rcache/internal/python/world"
	"rcache/internal/recipe/buildapi"
)

// linkLicense makes each of the recipe's license_files a link into the tree's folder of licences. So the entry
// holds no licence, and each site's own takes effect. It returns the file's path in that folder, or "".
func (b *build) linkLicense() (string, error) {
	isRequired, err := b.PackageFlag(b.root, "license_required")
	if !isRequired {
		return "", err
	}
	listed, err := b.PackageAttr(b.root, "license_files")
	if err != nil {
		return "", err
	}
	links, err := buildapi.Texts(b.Interp(), listed)
	if len(links) == 0 {
		return "", err
	}

	prefix := b.Location(b.root)
	b.Licenses = filepath.Join(filepath.Dir(prefix), b.job.TreeLicenses)
	target, err := b.PackageText(b.root, "global_license_file")
	if err != nil {
		return "", err
	}
	for _, link := range links {
		if err := replaceWithLink(prefix, link, target); err != nil {
			return "", err
		}
	}
	file, err := filepath.Rel(b.Licenses, target)
	if err != nil || !filepath.IsLocal(file) {
		return "", nil //nolint:nilerr // the recipe names a place of its own
	}
	return file, nil
}

// replaceWithLink takes a name that is absolute, or else relative to the prefix.
func replaceWithLink(prefix, name, target string) error {
	link := name
	if !filepath.IsAbs(name) {
		link = filepath.Join(prefix, name)
	}
	if below, err := filepath.Rel(prefix, link); err != nil || below == "." || !filepath.IsLocal(below) {
		return fmt.Errorf("license_files names %q, which is no file in the prefix", name)
	}
	if err := world.MkdirAll(filepath.Dir(link)); err != nil {
		return err
	}
	if err := world.RemoveAll(link); err != nil {
		return err
	}
	return world.Symlink(target, link)
}
