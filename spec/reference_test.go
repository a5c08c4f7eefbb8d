package spec_test

import (
	"compress/gzip"
	"os"
	"path/filepath"
	"slices"
	"testing"

	json "github.com/go-json-experiment/json/v1"

	"rcache/spec"
)

func openGzip(t testing.TB, path string) *json.Decoder {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Skipf("no reference data: %v", err)
	}
	t.Cleanup(func() { file.Close() })
	text, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	return json.NewDecoder(text)
}

// recordedSpecs returns the distinct specs that Spack printed for the public recipes.
func recordedSpecs(t testing.TB) []string {
	t.Helper()
	var texts []string
	for lines := openGzip(t, "../../shared/oracle/recipes.jsonl.gz"); lines.More(); {
		var recipe struct{ Dependencies, Conflicts, Provides, Variants, Patches []struct{ Spec, When string } }
		if err := lines.Decode(&recipe); err != nil {
			t.Fatal(err)
		}
		relations := slices.Concat(recipe.Dependencies, recipe.Conflicts, recipe.Provides)
		for _, d := range slices.Concat(relations, recipe.Variants, recipe.Patches) {
			texts = append(texts, d.Spec, d.When)
		}
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

func TestPublicRecipesAreSpelledAsSpackSpellsThem(t *testing.T) {
	for _, text := range recordedSpecs(t) {
		if s, err := spec.Parse(text); err != nil || s.String() != text {
			t.Errorf("%q became %q, %v", text, s, err)
		}
	}
}

func BenchmarkParsePublicRecipes(b *testing.B) {
	texts := recordedSpecs(b)
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		spec.MustParse(texts[i*7919%len(texts)])
	}
}

func TestSpecFilesOfOlderSpacksSurviveARoundTrip(t *testing.T) {
	for _, release := range []string{"v019", "v020"} {
		var old, again spec.Node
		path := filepath.Join(os.Getenv("SPACK_ROOT"), "lib/spack/spack/test/data/specfiles/hdf5."+release+".json.gz")
		if err := openGzip(t, path).Decode(&old); err != nil {
			t.Fatal(err)
		}
		if err := json.Unmarshal(marshal(t, &old), &again); err != nil {
			t.Fatal(err)
		}
		if spec.Tree(&again) != spec.Tree(&old) || !again.Satisfies(spec.MustParse("hdf5+mpi %gcc ^zlib")) {
			t.Errorf("%s was\n%sand is\n%s", release, spec.Tree(&old), spec.Tree(&again))
		}
	}
}

func marshal(t testing.TB, value any) []byte {
	t.Helper()
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
