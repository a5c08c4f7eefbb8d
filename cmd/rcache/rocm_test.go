package main

import (
	"context"
	"flag"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"rcache/internal/install/tree"
	"rcache/internal/testenv"
)

var rocmPatch = flag.Bool("rocm.patch", false, "also patch bzip2 in the ROCm test, which compiles the stack twice")

// TestROCmStackRunsInASecondHome takes real tarballs the whole way: mirrored, built, signed
// and pushed to MinIO by one user, reused after harmless edits, and run by another.
func TestROCmStackRunsInASecondHome(t *testing.T) {
	inputs := os.Getenv("RCACHE_TEST_ROCM")
	if inputs == "" {
		testenv.Missing(t, "RCACHE_TEST_ROCM does not name a folder that .ci/rocm-inputs has filled")
	}
	t.Parallel()
	s3 := testenv.StartMinIO(t)
	const mirror, cache = "s3://" + testenv.Bucket + "/sources", "s3://" + testenv.Bucket + "/binaries"
	stack := []string{"bzip2", "elfutils", "hsa-rocr-dev", "numactl", "rocminfo"}

	upstream := httptest.NewServer(http.FileServer(http.Dir(filepath.Join(inputs, "sources"))))
	defer upstream.Close()
	first := newROCmUser(t, s3, "first")
	fixtures := filepath.Join(testenv.Root(t), "testdata", "rocm")
	// The offline user needs the external too, and may have no way into the folder of inputs.
	carried := newOfflineUser(t)
	first.run("cp", "-a", filepath.Join(inputs, "hsakmt-roct"), carried.dir)
	hsakmt := filepath.Join(carried.dir, "hsakmt-roct")
	first.copyExpanded(fixtures, strings.NewReplacer("$SOURCES", upstream.URL, "$HSAKMT", hsakmt))
	recipes := []string{"--repo", "repo", "-C", "config"}

	first.rcache(slices.Concat(recipes, []string{"mirror", "create", "-D", "-d", mirror, "rocminfo"})...)
	upstream.Close()
	first.rcache("key", "create")
	publicKey := first.rcache("key", "export")
	build := slices.Concat(recipes,
		[]string{"build", "--json", "--fresh", "--offline", "--mirror", mirror, "--cache", cache, "rocminfo"})
	first.wantStatus(build, map[string][]string{"built": stack})
	first.wantStatus(build, map[string][]string{"cached": stack})
	first.followEdits(build)
	first.rcache("bundle", "create", "-o", filepath.Join(carried.dir, "rocm.zip"), "--cache", cache, "rocminfo")
	first.makeImages(cache, hsakmt, carried)
	first.check(os.RemoveAll(first.dir))
	t.Run("FromImages", func(t *testing.T) {
		carried.T = t
		carried.runFromImages()
	})
	t.Run("FromABundleWithNoNetwork", func(t *testing.T) {
		carried.T = t
		carried.trust(publicKey)
		prefix := field(t, "prefix", carried.must("install", "--json", "--cache", "rocm.zip", "rocminfo"))
		for _, name := range stack {
			if !strings.HasPrefix(prefix[name], carried.home+"/") {
				t.Errorf("%s is installed at %q", name, prefix[name])
			}
		}
		out, _ := carried.run(prefix["rocminfo"] + "/bin/rocminfo")
		wantAll(t, out, "ROCk module")
	})

	second := newROCmUser(t, s3, "second")
	second.check(os.WriteFile(filepath.Join(second.dir, "first.pub"), []byte(publicKey), 0o666))
	second.rcache("key", "trust", "first.pub")
	root := filepath.Join(second.dir, "another", "root")
	prefix := field(t, "prefix", second.rcache("install", "--json", "--root", root, "--cache", cache, "rocminfo"))
	for _, name := range stack {
		if !strings.HasPrefix(prefix[name], root+"/") {
			t.Fatalf("%s is installed at %q", name, prefix[name])
		}
	}

	runtime := prefix["hsa-rocr-dev"]
	second.run("cc", filepath.Join(fixtures, "status.c"), "-o", "status",
		"-I"+runtime+"/include", "-L"+runtime+"/lib", "-Wl,-rpath,"+runtime+"/lib", "-lhsa-runtime64")
	wantAll(t, second.run("./status"), "HSA_STATUS_ERROR_INVALID_AGENT: ",
		runtime+"/lib/libhsa-runtime64.so.1",
		prefix["elfutils"]+"/lib/libelf-0.188.so", prefix["numactl"]+"/lib/libnuma.so.1")
	wantAll(t, second.run("ldd", prefix["elfutils"]+"/lib/libdw.so"), prefix["bzip2"]+"/lib/libbz2.so.1.0")
	wantAll(t, second.run(prefix["elfutils"]+"/bin/eu-readelf", "-d", runtime+"/lib/libhsa-runtime64.so"),
		"RPATH", prefix["elfutils"]+"/lib")
	wantAll(t, second.run("ldd", prefix["rocminfo"]+"/bin/rocminfo"), runtime+"/lib/libhsa-runtime64.so.1")
	second.run("test", "-f", prefix["rocminfo"]+"/share/doc/rocminfo/README.md") // from the local patch

	// Without a GPU, rocminfo says that the ROCk kernel module is not loaded and exits 1.
	if out, err := second.try(prefix["rocminfo"] + "/bin/rocminfo"); !strings.Contains(out, "ROCk module") {
		t.Errorf("rocminfo did not start: %v\n%s", err, out)
	}
	for _, name := range slices.Sorted(maps.Keys(prefix)) {
		if strings.HasPrefix(prefix[name], root+"/") {
			traces := regexp.MustCompile(regexp.QuoteMeta(first.dir+"/home") + "|" + regexp.QuoteMeta(tree.Filler))
			second.wantNoTrace(prefix[name], traces)
		}
	}
}

// followEdits changes the recipe of bzip2, which lies under all the stack but numactl.
func (u rocmUser) followEdits(build []string) {
	const folder = "repo/packages/bzip2/"
	const install = "    def install(self, spec, prefix):\n"
	above := []string{"elfutils", "hsa-rocr-dev", "rocminfo"}
	all := append([]string{"bzip2"}, above...)

	u.insertAfter(folder+"package.py", install, "        print('installing')\n")
	u.wantStatus(build, map[string][]string{"reused": all, "cached": {"numactl"}})

	u.insertAfter(folder+"package.py", install, "        which('ls')('-l')\n")
	u.wantStatus(build, map[string][]string{"built": {"bzip2"}, "reused": above, "cached": {"numactl"}})

	if *rocmPatch {
		const patch = "--- a/bzlib.h\n+++ b/bzlib.h\n@@ -23 +23,2 @@\n #define _BZLIB_H\n+#define BZ_PATCHED 1\n"
		u.check(os.WriteFile(filepath.Join(u.dir, folder, "real.patch"), []byte(patch), 0o666))
		u.insertAfter(folder+"package.py", "type=\"build\")\n", "    patch('real.patch')\n")
		u.wantStatus(build, map[string][]string{"built": all, "cached": {"numactl"}})
	}
}

func (u rocmUser) insertAfter(file, anchor, text string) {
	path := filepath.Join(u.dir, file)
	old, err := os.ReadFile(path)
	u.check(err)
	u.check(os.WriteFile(path, []byte(strings.Replace(string(old), anchor, anchor+text, 1)), 0o666))
}

// wantStatus runs a build, and checks which packages end in each status.
func (u rocmUser) wantStatus(build []string, want map[string][]string) {
	u.Helper()
	out := u.rcache(build...)
	got := field(u, "status", out)
	for status, names := range want {
		for _, name := range names {
			if got[name] != status {
				u.Fatalf("%s is %q, want %s:\n%s", name, got[name], status, out)
			}
		}
	}
}

// A rocmUser runs commands in a folder of its own, which holds its home.
type rocmUser struct {
	*testing.T
	dir string
	env []string
}

func newROCmUser(t *testing.T, s3 *testenv.MinIO, name string) rocmUser {
	u := rocmUser{T: t, dir: filepath.Join(t.TempDir(), name)}
	u.env = slices.Concat(testenv.Home(t, u.dir), s3.Env(), []string{"TMPDIR=" + u.dir})
	u.check(os.Mkdir(u.dir, 0o777))
	return u
}

func (u rocmUser) check(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u rocmUser) try(program string, args ...string) (string, error) {
	var stderr strings.Builder
	ctx := u.Context()
	if deadline, ok := u.Deadline(); ok { // leaves time to stop the compilers and show the log
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-15*time.Second))
		defer cancel()
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.Dir, cmd.Env, cmd.Stderr = u.dir, u.env, &stderr
	start := time.Now()
	out, err := cmd.Output()
	took := time.Since(start).Round(time.Millisecond)
	u.Logf("%s %s (%v)\n%s", filepath.Base(program), strings.Join(args, " "), took, &stderr)
	return string(out), err
}

func (u rocmUser) run(program string, args ...string) string {
	u.Helper()
	out, err := u.try(program, args...)
	if err != nil {
		u.Fatalf("%s: %v\n%s", program, err, out)
	}
	return out
}

func (u rocmUser) rcache(args ...string) string {
	u.Helper()
	return u.run(testenv.Binary(u), args...)
}

func (u rocmUser) copyExpanded(from string, variables *strings.Replacer) {
	u.check(os.CopyFS(u.dir, os.DirFS(from)))
	u.check(filepath.WalkDir(u.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(path, []byte(variables.Replace(string(text))), 0o666)
	}))
}

// wantNoTrace looks at every file and link of a prefix but the record of its build.
func (u rocmUser) wantNoTrace(prefix string, old *regexp.Regexp) {
	u.check(filepath.WalkDir(prefix, func(path string, entry fs.DirEntry, err error) error {
		var content []byte
		switch {
		case err != nil:
		case entry.IsDir() && (entry.Name() == ".spack" || entry.Name() == ".rcache"):
			return fs.SkipDir
		case entry.Type().IsRegular():
			content, err = os.ReadFile(path)
		case entry.Type() == fs.ModeSymlink:
			var target string
			target, err = os.Readlink(path)
			content = []byte(target)
		}
		if trace := old.Find(content); trace != nil {
			u.Errorf("%s still holds %q", path, trace)
		}
		return err
	}))
}

// field maps each package of some JSON lines to the value of one field.
func field(t testing.TB, name, lines string) map[string]string {
	t.Helper()
	values := map[string]string{}
	for line := range strings.Lines(lines) {
		var fields map[string]any
		if err := json.Unmarshal([]byte(line), &fields); err != nil {
			t.Fatalf("%v: %s", err, line)
		}
		pkg, _ := fields["name"].(string)
		values[pkg], _ = fields[name].(string)
	}
	return values
}

func wantAll(t *testing.T, output string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(output, part) {
			t.Errorf("%q is not in:\n%s", part, output)
		}
	}
}
