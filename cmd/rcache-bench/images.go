package main

import (
	"encoding/pem"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"rcache/internal/testenv"
)

// pushBase makes a base image of this machine's shell and C library.
const pushBase = `mkdir "$WORK/base" && cd "$WORK/base" && mkdir files &&
	cp -L --parents /bin/bash $(ldd /bin/bash | grep -o '/[^ ]*') files &&
	umoci init --layout layout && umoci new --image layout:1 && umoci insert --rootless --image layout:1 files / &&
	skopeo copy -q --dest-tls-verify=false oci:layout:1 "docker://$BASE"`

// imageContenders returns those that turn a cache into an image, and the commands that make their base.
func (b *bench) imageContenders() (all []*contender, setUp []string, err error) {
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
		if to.name != "OCI" || !has("umoci") || !has("skopeo") {
			continue
		}
		if err := b.offerBase(to); err != nil {
			return nil, nil, err
		}
		setUp = append(setUp, pushBase)
		place := to.url + "/laps/$LAP"
		const theirPush = spackInstalls + spackThere + `buildcache push --base-image "$BASE" --tag 1 `
		pair(
			&contender{name: "rcache image, OCI", command: create + place + `:1 --base-image "oci://$BASE"`},
			&contender{name: "spack image, OCI", command: theirPush + place})
	}
	return all, setUp, nil
}

// offerBase names the base image in $BASE. Spack takes one only over TLS, so the registry gets such a front.
func (b *bench) offerBase(registry backend) error {
	plain := testenv.Must(url.Parse(strings.TrimPrefix(registry.url, "oci+")))
	plain.Path = ""
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(plain)
		r.SetXForwarded()
	}}
	front := httptest.NewTLSServer(proxy)
	b.stops = append(b.stops, front.Close)
	certificate := filepath.Join(b.work(), "front.pem")
	b.env = append(b.env, "SSL_CERT_FILE="+certificate, "BASE="+front.Listener.Addr().String()+"/base:1")
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})
	return os.WriteFile(certificate, text, 0o666)
}
