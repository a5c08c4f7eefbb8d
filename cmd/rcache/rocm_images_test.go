package main

import (
	"os"
	"path/filepath"
	"strings"

	json "github.com/go-json-experiment/json/v1"
)

// baseOfTree makes base.tar from the libraries that the tree in $1 takes from this machine, and the external in $2.
const baseOfTree = `
	mkdir -p files/usr/lib/llvm-19 files$2
	cp -a $2/. files$2
	find $1 -type f -exec ldd {} + 2> /dev/null | grep -o '\s/[^ ]*' | grep -vF -e $1 -e $2 | sort -u |
		xargs cp --parents --dereference --target-directory files
	umoci init --layout base
	umoci new --image base:1
	umoci insert --rootless --image base:1 files /
	skopeo copy -q oci:base:1 oci-archive:base.tar:1`

// makeImages leaves the ROCm stack with another user, as a squashfs file and as a container image.
func (u rocmUser) makeImages(cache, external string, to *offlineUser) {
	create := func(root, name string, options ...string) {
		image := filepath.Join(to.dir, name)
		u.rcache(append([]string{"image", "create", "rocminfo", "--cache", cache, "--root", root, "-o", image},
			options...)...)
		u.check(os.Chmod(image, 0o644))
	}
	create(filepath.Join(to.home, "sw"), "rocm.squashfs")

	sample := filepath.Join(u.dir, "sample")
	u.rcache("install", "rocminfo", "--cache", cache, "--root", sample)
	u.run("sh", "-ec", baseOfTree, "sh", sample, external)
	create("/opt/sw", "rocm.tar", "--base-image", "base.tar")
}

// runFromImages unpacks both with the usual tools. Without a GPU, rocminfo names the kernel module and exits 1.
func (u *offlineUser) runFromImages() {
	u.shell(`unsquashfs -q -d $HOME/sw rocm.squashfs`)
	prefix := strings.TrimSpace(u.must("location", "--root", filepath.Join(u.home, "sw"), "rocminfo"))
	out, _ := u.run(prefix + "/bin/rocminfo")
	wantAll(u.T, out, "ROCk module")

	u.shell(`skopeo --tmpdir $HOME copy -q oci-archive:rocm.tar oci:$HOME/images:rocm`)
	u.shell(`umoci unpack --rootless --image $HOME/images:rocm $HOME/container`)
	var config struct {
		Process struct {
			Env []string `json:"env"`
		} `json:"process"`
	}
	text, err := os.ReadFile(filepath.Join(u.home, "container", "config.json"))
	u.check(err)
	u.check(json.Unmarshal(text, &config))
	inContainer := u.command("unshare", "-r", "--root", filepath.Join(u.home, "container", "rootfs"), "rocminfo")
	inContainer.Env = config.Process.Env
	output, _ := inContainer.CombinedOutput()
	wantAll(u.T, string(output), "ROCk module")
}

func (u *offlineUser) shell(script string) {
	u.Helper()
	cmd := u.command("sh", "-ec", script)
	cmd.Env = append(cmd.Env, "PATH="+os.Getenv("PATH"))
	if out, err := cmd.CombinedOutput(); err != nil {
		u.Fatalf("%s: %v\n%s", script, err, out)
	}
}
