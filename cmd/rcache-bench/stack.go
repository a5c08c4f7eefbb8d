package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"time"

	"rcache/internal/testenv"
)

// smallRecipe installs its source, a program, and twenty small files that name their prefix.
const smallRecipe = `import shutil
from spack.package import *

class %s(PackageBase):
    build_system("generic")
    default_buildsystem = "generic"
    list_url = %q
    version("1", url=%q, sha256="%x", expand=False)
    variant("other", default=False, description="Gives a splice something to put in")
%s
    def test_runs(self):
        """Runs the program."""
        Executable(self.prefix.bin.join(self.name))()

    def install(self, spec, prefix):
        mkdirp(prefix.bin, prefix.share.join(self.name))
        shutil.copy("/bin/true", prefix.bin.join(self.name))
        shutil.copy(self.stage.archive_file, prefix.share.join(self.name))
        for i in range(20):
            with open(prefix.share.join(self.name).join(str(i)), "w") as file:
                file.write(f"{prefix}\n" + "".join(f"{self.name} {i * j}\n" for j in range(300)))
`

// writeStack writes recipes for p1 and up, and for "top", which needs them all.
func (b *bench) writeStack(listURL string) error {
	for i := 1; i <= b.stack; i++ {
		name, needs := fmt.Sprintf("p%d", i), []int{i / 2, i / 3}
		if i == b.stack {
			name, needs = "top", nil
			for j := i / 2; j < i; j++ {
				needs = append(needs, j)
			}
		}
		if b.chain {
			needs = []int{i - 1}
		}
		var directives strings.Builder
		for _, j := range needs {
			if j > 0 {
				fmt.Fprintf(&directives, "    depends_on(\"p%d\", type=(\"link\", \"run\"))\n", j)
			}
		}
		source := filepath.Join(b.work(), name+"-1.txt")
		content := bytes.Repeat([]byte(name+"\n"), 1000)
		if err := os.WriteFile(source, content, 0o666); err != nil {
			return err
		}
		class := strings.ToUpper(name[:1]) + name[1:]
		recipe := fmt.Sprintf(smallRecipe, class, listURL, "file://"+source, sha256.Sum256(content), &directives)
		if err := b.writeRecipe(name, recipe); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) writeRecipe(name, text string) error {
	dir := filepath.Join(b.work(), "scope", "spack_repo", "bench", "packages", name)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "package.py"), []byte(text), 0o666)
}

// enterStack builds a stack of small packages, and returns a contender for each command.
func (b *bench) enterStack(ctx context.Context) ([]*contender, error) {
	near := httptest.NewServer(http.FileServer(http.Dir(b.work())))
	b.stops = append(b.stops, near.Close)
	if err := b.writeStack(near.URL + "/"); err != nil {
		return nil, err
	}
	setUp := append(benchScope("top"),
		`echo '{"modules": {"default": {"roots": {"tcl": "'"$SCOPE"'/modules",' \
			'"lmod": "'"$SCOPE"'/lmod"}}}}' > "$SCOPE/modules.yaml"`,
		rcache+`key create -o "$WORK/key"`,
		`"$RCACHE" -C "$SCOPE" mirror create -e "$SCOPE/env" -d "$WORK/mirror"`,
		rcache+`build -e "$SCOPE/env" --mirror "$WORK/mirror" --cache "$WORK/cache"`,
		rcache+`install -e "$SCOPE/env" --cache "$WORK/cache" --root "$WORK/root"`,
		rcache+`bundle create -e "$SCOPE/env" --cache "$WORK/cache" -o "$WORK/bundle"`)
	for _, to := range b.backends {
		setUp = append(setUp, rcache+`copy "$WORK/cache" `+to.url+"/kept")
	}
	if hasSpack() {
		setUp = append(setUp, spackFillsItsCache...)
	}
	if err := b.setUp(ctx, setUp); err != nil {
		return nil, err
	}

	distant := testenv.NewProxy(near.URL, testenv.Faults{Delay: 50 * time.Millisecond})
	b.stops = append(b.stops, distant.Stop)
	b.env = append(b.env, "DISTANT="+distant.URL, "EDITED="+filepath.Join(b.work(), "spack_repo", "bench"))
	standIns := filepath.Join(b.work(), "stand-ins")
	b.env = append(b.env, "STAND_INS="+standIns, "PATH="+standIns+":"+os.Getenv("PATH"))

	var all []*contender
	for _, t := range b.stackTasks() {
		ours := &contender{
			name:    "rcache " + t.name,
			command: `cd "$WORK" && ` + rcache + t.ours,
			prepare: t.prepare,
			undo:    t.undo,
		}
		all = append(all, ours)
		if t.theirs != "" && hasSpack() {
			all = append(all, &contender{
				name:     "spack " + t.name,
				command:  spack + t.theirs,
				prepare:  t.prepare,
				baseline: ours,
				slow:     true,
			})
		}
	}
	return all, nil
}
