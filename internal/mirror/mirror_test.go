package mirror_test

import (
	"fmt"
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

	"rcache/internal/mirror"
	"rcache/internal/testenv"
	"rcache/verify"
)

func write(name, text string) {
	testenv.Must(0, os.MkdirAll(filepath.Dir(name), 0o755))
	testenv.Must(0, os.WriteFile(name, []byte(text), 0o644))
}

func create(t *testing.T, home string, args ...string) *exec.Cmd {
	cmd := exec.Command(testenv.Binary(t), append([]string{"mirror", "create"}, args...)...)
	cmd.Env = testenv.Home(t, home)
	return cmd
}

// The expected files are read from the recipes' text, with no evaluator.
func TestAsksForEveryFileOfTheSeedRecipes(t *testing.T) {
	seeds := testenv.Shared(t, "seeds")
	version := regexp.MustCompile(`version\(\s*["']([\d.]+)["'],\s*sha256=["'](\w+)`)
	template := regexp.MustCompile(`\burl\s*= "(.*-)[\d.]+\.tar\.gz"`)
	urlPatch := regexp.MustCompile(`patch\(\s*"(https:.*)",\s*sha256="(\w+)"`)
	object := func(digest string) string { return "_source-cache/archive/" + digest[:2] + "/" + digest }
	var want, got []string
	for _, name := range testenv.Must(filepath.Glob(seeds + "/packages/*/package.py")) {
		text := string(testenv.Must(os.ReadFile(name)))
		for _, m := range version.FindAllStringSubmatch(text, -1) {
			want = append(want, template.FindStringSubmatch(text)[1]+m[1]+".tar.gz "+object(m[2])+".tar.gz")
		}
		for _, m := range urlPatch.FindAllStringSubmatch(text, -1) {
			want = append(want, m[1]+" "+object(m[2]))
		}
	}
	dryRun := create(t, t.TempDir(), "--repo", seeds, "--all", "--skip-unstable-versions", "--dry-run", "--json")
	output := testenv.Must(dryRun.Output())
	for line := range strings.Lines(string(output)) {
		var f mirror.File
		if testenv.Must(0, json.Unmarshal([]byte(line), &f)); f.Status == mirror.Planned {
			got = append(got, f.URL+" "+f.Path)
		}
	}
	slices.Sort(want)
	slices.Sort(got)
	if len(want) < 50 || !slices.Equal(got, want) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestKillPublishesNothingAndARerunResumes(t *testing.T) {
	body := strings.Repeat("source code\n", 10_000)
	half := len(body) / 2
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Range") != "" {
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(body))
			return
		}
		fmt.Fprint(w, body[:half]) // The rest comes only to those who ask for it by range.
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
	defer server.Close()
	dir := t.TempDir()
	write(dir+"/repo/repo.yaml", "repo:\n  namespace: site\n")
	const recipe = "class App(Package):\n    url = '%s/app-1.tar'\n    version('1', sha256='%s')\n"
	write(dir+"/repo/packages/app/package.py", fmt.Sprintf(recipe, server.URL, verify.Sum([]byte(body)).Hex()))
	write(dir+"/scope/config.yaml", "config:\n  source_cache: "+dir+"/downloads\n")
	args := []string{"--repo", dir + "/repo", "-C", dir + "/scope", "-d", dir + "/mirror", "app"}

	first := create(t, dir, args...)
	testenv.Must(0, first.Start())
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		parts := testenv.Must(filepath.Glob(dir + "/downloads/.partial/*.*"))
		if parts != nil && testenv.Must(os.Stat(parts[0])).Size() == int64(half) {
			break
		}
	}
	testenv.Must(0, first.Process.Kill())
	_ = first.Wait()
	if left := testenv.Must(filepath.Glob(dir + "/mirror/*")); left != nil {
		t.Errorf("the mirror holds %q", left)
	}
	if output, err := create(t, dir, args...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	if string(testenv.Must(os.ReadFile(dir+"/mirror/app/app-1.tar"))) != body {
		t.Error("the mirrored file differs")
	}
}

func TestSpecFileReadsAsPeopleSaveIt(t *testing.T) {
	name := filepath.Join(t.TempDir(), "specs.txt")
	for _, text := range []string{
		"a@1 +x\nb",
		"\ufeff# stack\r\n\r\n  a@1 +x # why\r\nb\t\r\n",
		"\xff\xfea\x00@\x001\x00+\x00x\x00\r\x00\n\x00b\x00",
	} {
		write(name, text)
		if specs, err := mirror.ReadSpecs(name); fmt.Sprint(specs) != "[a@1+x b]" {
			t.Errorf("%q: got %v, %v", text, specs, err)
		}
	}
}
