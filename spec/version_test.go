package spec_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rcache/spec"
)

func TestVersionsSortAsInSpack(t *testing.T) {
	ascending := strings.Fields(`B a 0 1 1.2alpha 1.2alpha1 1.2beta1 1.2rc 1.2rc1 1.2rc10 1.2 git.topic=1.2 1.2a1 1.2pre
		1.2.0rc1 1.2.0 1.9 1.10 2.99 2.develop 18446744073709551616 stable nightly trunk head master main develop`)
	for i, a := range ascending {
		for j, b := range ascending {
			if got := spec.MustVersion(a).Compare(spec.MustVersion(b)); got != cmp.Compare(i, j) {
				t.Errorf("comparing %s with %s gave %d", a, b, got)
			}
		}
	}
}

func TestSpellingIsKeptButDoesNotCount(t *testing.T) {
	for _, text := range []string{"1-2", "1_02", "1.2final"} {
		if v := spec.MustVersion(text); !v.Equal(spec.MustVersion("1.2")) || v.String() != text {
			t.Errorf("%s reads as %s, or differs from 1.2", text, v)
		}
	}
}

func TestVersionParts(t *testing.T) {
	v := spec.MustVersion("1.02b-3rc1")
	if got := v.Components(); !slices.Equal(got, []string{"1", "02", "b", "3"}) || !v.IsPrerelease() || v.IsDevelop() {
		t.Errorf("components %q, prerelease %t, develop %t", got, v.IsPrerelease(), v.IsDevelop())
	}
	git := spec.MustVersion("git.feature/x=2.main")
	if git.GitRef() != "feature/x" || git.Base().String() != "2.main" || !git.IsDevelop() || v.GitRef() != "" {
		t.Errorf("ref %q, base %s", git.GitRef(), git.Base())
	}
}

func versions(t *testing.T, text string) spec.VersionList {
	t.Helper()
	list, err := spec.ParseVersions(text)
	if err != nil {
		t.Fatal(err)
	}
	return list
}

func TestRangesHoldWhatSpackSays(t *testing.T) {
	for _, c := range []struct{ list, inside, outside string }{
		{"2019.6:", "2019.6 2020", "2019"},
		{":2019.2", "2019 2019.2.9", "2019.3"},
		{"1.1.0:1.1", "1.1.0 1.1.7", "1.1 1.2"},
		{"1.2", "1.2 1.2.0rc1 1.2.9 git.x=1.2", "1.2rc1 1.20 1.3"},
		{"=1.2", "1.2 1_2", "1.2.0 git.x=1.2"},
		{"1.2.0:", "1.2.0 develop", "1.2.0rc1"},
		{":1.1", "1.2rc1", "1.2"},
		{":99", "99.9", "100 develop"},
		{":0", "0.9", "1"},
		{"1.2rc1", "1.2rc1", "1.2rc2 1.2"},
		{"main", "main main.1", "master develop"},
		{"1:2,=3,5:", "2.9 3 5", "3.1 4"},
	} {
		for want, texts := range map[bool]string{true: c.inside, false: c.outside} {
			for text := range strings.FieldsSeq(texts) {
				if versions(t, c.list).Contains(spec.MustVersion(text)) != want {
					t.Errorf("@%s holds %s: want %t", c.list, text, want)
				}
			}
		}
	}
	if versions(t, "2019.6:").Intersects(versions(t, ":2019.2")) {
		t.Error("disjoint ranges intersect")
	}
}

func genVersion() *rapid.Generator[string] {
	return rapid.StringMatching(`(0|1|2|9|10|a|z|main)(\.(0|1|9|z)){0,2}(rc|rc1|beta2)?`)
}

func genVersions() *rapid.Generator[spec.VersionList] {
	item := rapid.Custom(func(t *rapid.T) string {
		ends := rapid.SliceOfN(genVersion(), 2, 2).Draw(t, "ends")
		slices.SortFunc(ends, func(a, b string) int { return spec.MustVersion(a).Compare(spec.MustVersion(b)) })
		items := []string{ends[0], "=" + ends[0], ends[1] + ":", ":" + ends[0], ends[0] + ":" + ends[1]}
		return rapid.SampledFrom(items).Draw(t, "item")
	})
	return rapid.Custom(func(t *rapid.T) spec.VersionList {
		list, err := spec.ParseVersions(strings.Join(rapid.SliceOfN(item, 1, 3).Draw(t, "items"), ","))
		if err != nil {
			t.Fatal(err)
		}
		return list
	})
}

func TestVersionListsBehaveAsSets(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := genVersions().Draw(t, "a"), genVersions().Draw(t, "b")
		both, overlap := a.Intersect(b)
		if overlap != a.Intersects(b) || overlap && (!both.Satisfies(a) || !both.Satisfies(b)) {
			t.Fatalf("%s and %s share %s", a, b, both)
		}
		for _, text := range rapid.SliceOfN(genVersion(), 30, 30).Draw(t, "versions") {
			v := spec.MustVersion(text)
			inA, inB := a.Contains(v), b.Contains(v)
			if (overlap && both.Contains(v)) != (inA && inB) || a.Satisfies(b) && inA && !inB {
				t.Fatalf("%s and %s disagree with their intersection on %s", a, b, v)
			}
		}
	})
}

func FuzzAnIntersectionHoldsWhatBothListsDo(f *testing.F) {
	f.Add("1.2:1.99,=2.0rc1,develop", ":1.9z,git.main=2", "1.9")
	f.Fuzz(func(t *testing.T, a, b, version string) {
		l, errL := spec.ParseVersions(a)
		m, errM := spec.ParseVersions(b)
		v, errV := spec.ParseVersion(version)
		if errL != nil || errM != nil || errV != nil || v.GitRef() != "" {
			t.Skip()
		}
		if both, ok := l.Intersect(m); (ok && both.Contains(v)) != (l.Contains(v) && m.Contains(v)) {
			t.Errorf("%s and %s give %s, which is wrong about %s", l, m, both, v)
		}
	})
}
