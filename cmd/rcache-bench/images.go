package main

// imageContenders returns those that turn a cache into an image. Spack takes a base image only over
// TLS, so neither program gets one.
func (b *bench) imageContenders() (all []*contender) {
	// A tree may be for a later glibc than this machine's.
	const create = `exec "$RCACHE" image create tree --force --cache "$WORK/cache" --root /opt/sw -o `
	const spackThere = spackInEnvironment + `-c "config:install_tree:root:$OUT/tree" `
	const spackInstalls = spackThere + `install --cache-only && `
	pair := func(ours, theirs *contender) {
		all = append(all, ours)
		if hasSpack() {
			theirs.baseline = ours
			theirs.slow = true
			all = append(all, theirs)
		}
	}
	if has("mksquashfs") {
		// These are the settings that rcache uses, which are several times as fast as the defaults.
		const pack = `mksquashfs "$OUT/tree" "$OUT/tree.squashfs" -no-progress -comp zstd -Xcompression-level 3`
		ours := &contender{name: "rcache image, squashfs", command: create + `"$OUT/tree.squashfs"`}
		ours.prepare = `mkdir "$OUT"`
		pair(ours, &contender{name: "spack image, squashfs", command: spackInstalls + pack})
	}
	for _, to := range b.backends {
		if to.name == "OCI" {
			place := to.url + "/laps/$LAP"
			pair(
				&contender{name: "rcache image, OCI", command: create + place + ":1"},
				&contender{name: "spack image, OCI", command: spackInstalls + spackThere + `buildcache push ` + place})
		}
	}
	return all
}
