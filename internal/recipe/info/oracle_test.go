package info

import (
	"bufio"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"

	"rcache/fetch"
	"rcache/internal/recipe"
	"rcache/internal/recipe/repo"
	"rcache/internal/testenv"
	"rcache/spec"
)

func publicStack(tb testing.TB) *repo.Stack {
	tb.Helper()
	arch := spec.Arch{Platform: "linux", OS: "debian12", Target: "x86_64"}
	stack, err := repo.Open([]string{testenv.SpackPackages(tb)}, repo.Options{Arch: arch})
	if err != nil {
		tb.Fatal(err)
	}
	return stack
}

// recorded reads Spack's own account of each recipe, by name.
func recorded(t *testing.T) map[string][]byte {
	t.Helper()
	f, err := os.Open(testenv.Shared(t, "oracle", "recipes.jsonl.gz"))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	text, err := gzip.NewReader(f)
	if err != nil {
		t.Fatal(err)
	}
	lines := map[string][]byte{}
	scanner := bufio.NewScanner(text)
	scanner.Buffer(nil, 16<<20)
	for scanner.Scan() {
		name, _, _ := strings.Cut(strings.TrimPrefix(string(scanner.Bytes()[:100]), `{"name":"`), `"`)
		lines[name] = slices.Clone(scanner.Bytes())
	}
	if err := scanner.Err(); err != nil {
		t.Fatal(err)
	}
	return lines
}

// statements turns a line into a sorted set, with one element for each item of each list.
func statements(line []byte) ([]string, error) {
	var fields map[string]any
	if err := json.Unmarshal(line, &fields); err != nil {
		return nil, err
	}
	var set []string
	for key, value := range fields {
		items, _ := value.([]any)
		for _, item := range items {
			object := item.(map[string]any)
			if object["error"] != nil {
				object["error"] = true // The words are our own.
			}
			for _, key := range []string{"url", "git"} {
				if url, ok := object[key].(string); ok {
					object[key] = fetch.RedactExceptSelectors(url)
				}
			}
			text, err := json.Marshal(item)
			if err != nil {
				return nil, err
			}
			set = append(set, key+" "+string(text))
		}
	}
	slices.Sort(set)
	return slices.Compact(set), nil
}

func differences(got, want []byte, places *strings.Replacer) ([]string, error) {
	ours, err := statements(got)
	if err != nil {
		return nil, err
	}
	theirs, err := statements([]byte(places.Replace(string(want))))
	var report []string
	for _, statement := range theirs {
		i, found := slices.BinarySearch(ours, statement)
		if before, after, ok := strings.Cut(statement, "$HOST"); ok {
			anyHost := regexp.MustCompile("^" + regexp.QuoteMeta(before) + "[^/]+" + regexp.QuoteMeta(after) + "$")
			i = slices.IndexFunc(ours, anyHost.MatchString)
			found = i >= 0
		}
		if found {
			ours = slices.Delete(ours, i, i+1)
		} else {
			report = append(report, "lacks "+statement)
		}
	}
	for _, statement := range ours {
		report = append(report, "adds  "+statement)
	}
	return report, err
}

// asRecorded drops an extension= where the URL has a suffix of its own. The
// record was made so, though Spack's stages and mirrors go by the extension.
func asRecorded(r recipe.Recipe) *recipe.Recipe {
	source := r.Source
	r.Source = func(v spec.Version) (fetch.Source, error) {
		src, err := source(v)
		if fetch.ArchiveSuffix(src.URL()) != "" {
			src.Extension = ""
		}
		return src, err
	}
	return &r
}

func TestPublicRecipesReadAsSpackReadsThem(t *testing.T) {
	stack, want := publicStack(t), recorded(t)
	names := slices.DeleteFunc(published(stack), func(name string) bool { return !stack.Has(name) })
	if len(names) != len(want) {
		t.Errorf("found %d recipes, want %d", len(names), len(want))
	}
	cwd, err := filepath.Abs(".")
	if err != nil {
		t.Fatal(err)
	}
	places := strings.NewReplacer("$CWD", cwd, "$REPO", stack.Dirs()[0])
	requests := make([]string, len(names))
	for i, name := range names {
		requests[i], _ = stack.Published(name)
	}
	err = stack.LoadAll(t.Context(), requests, func(i int, r *recipe.Recipe, err error) {
		var report []string
		if err == nil {
			report, err = differences(JSON(asRecorded(*r)), want[names[i]], places)
		}
		if err != nil {
			t.Error(err)
		} else if len(report) > 0 {
			t.Errorf("%s:\n%s", names[i], strings.Join(report, "\n"))
		}
	})
	if err != nil {
		t.Fatal(err)
	}
}

func BenchmarkLoadPublicRecipes(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		stack := publicStack(b)
		if err := stack.LoadAll(b.Context(), stack.Names(), func(int, *recipe.Recipe, error) {}); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkShowPublicRecipes(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		stack := publicStack(b)
		if err := Write(b.Context(), io.Discard, stack, nil, JSON, ""); err != nil {
			b.Fatal(err)
		}
	}
}
