package target

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"
)

func known(t *testing.T, name string) *Target {
	t.Helper()
	found, ok := Lookup(name)
	if !ok {
		t.Fatalf("%s is unknown", name)
	}
	return found
}

func TestWhatEntersHashesAgreesWithSpack(t *testing.T) {
	const table = "lib/spack/spack/vendor/archspec/json/cpu/microarchitectures.json"
	data, err := os.ReadFile(filepath.Join(os.Getenv("SPACK_ROOT"), table))
	if err != nil {
		t.Skip("SPACK_ROOT does not name a checkout of Spack 1.1")
	}
	var reference struct {
		Microarchitectures map[string]struct {
			From, Features  []string
			Vendor, CPUPart string
			Generation      int
		}
	}
	if err := json.Unmarshal(data, &reference); err != nil {
		t.Fatal(err)
	}
	for name, want := range reference.Microarchitectures {
		got := known(t, name)
		if slices.Contains(want.Features, "ssse3") { // as archspec does on loading
			want.Features = append(want.Features, "sse3")
		}
		slices.Sort(want.Features)
		if !slices.EqualFunc(got.Parents, want.From, func(p *Target, name string) bool { return p.Name == name }) ||
			!slices.Equal(got.Features, slices.Compact(want.Features)) ||
			got.Vendor != want.Vendor || got.CPUPart != want.CPUPart || got.Generation != want.Generation {
			t.Errorf("%s is %+v, want %+v", name, *got, want)
		}
	}
}

func TestRanges(t *testing.T) {
	for _, c := range [][3]string{
		{"x86_64:", "zen2", "zen2"},
		{"x86_64_v2:", ":haswell", "x86_64_v2:haswell"},
		{"x86_64_v4:", "zen2:", "zen4,zen5"},
		{"aarch64:,ppc64le:", "power9le:,zen", "power9le:"},
		{"aarch64:", ":zen2", ""},
		{"zen3:", ":zen2", ""},
		{"unheard_of", "x86_64:", ""},
	} {
		if got, ok := Intersect(c[0], c[1]); got != c[2] || ok != (got != "") {
			t.Errorf("%s and %s share %q, %t; want %q", c[0], c[1], got, ok, c[2])
		}
	}
	if !Satisfies("zen2:zen4", "x86_64_v3:") || Satisfies("x86_64:", "zen2") || Satisfies("", "zen2") {
		t.Error("Satisfies must mean lies within")
	}
}

func TestDetection(t *testing.T) {
	features := func(name string) string {
		return strings.Replace(strings.Join(known(t, name).Features, " "), " sse3 ", " pni ", 1) + "\n"
	}
	for _, c := range []struct{ family, cpuinfo, want, level string }{
		{"x86_64", "vendor_id\t: AuthenticAMD\nflags\t: fpu " + features("zen3"), "zen3", "x86_64_v3"},
		{
			"x86_64", "vendor_id\t: AuthenticAMD\nflags\t: avx512f avx512bw avx512cd avx512dq avx512vl " +
				features("zen3"),
			"x86_64_v4", "x86_64_v4",
		},
		{"x86_64", "vendor_id\t: Other\nflags\t: " + features("nehalem"), "x86_64_v2", "x86_64_v2"},
		{
			"aarch64", "CPU implementer\t: 0x41\nCPU part\t: 0xd49\nFeatures\t: " + features("neoverse_n2"),
			"neoverse_n2", "armv9.0a",
		},
		{"aarch64", "CPU implementer\t: 0x99\nFeatures\t: fp\n", "aarch64", "aarch64"},
		{"ppc64le", "cpu\t\t: POWER9, altivec supported\n", "power9le", "ppc64le"},
	} {
		got := detect(known(t, c.family), strings.NewReader(c.cpuinfo))
		if got.Name != c.want || got.Generic().Name != c.level {
			t.Errorf("found %s at level %s, want %s at %s", got, got.Generic(), c.want, c.level)
		}
	}
}

func TestFlagsSuitTheCompilerVersion(t *testing.T) {
	zen4 := known(t, "zen4")
	wants := map[string]string{"12.2.0": "-march=znver3 ", "12.3": "-march=znver4 ", "master": "-march=znver4 "}
	for version, want := range wants {
		if got, err := zen4.Flags("gcc", version); err != nil || !strings.HasPrefix(got, want) {
			t.Errorf("gcc %s gets %q, %v", version, got, err)
		}
	}
	if _, err := zen4.Flags("gcc", "8.5.0"); err == nil || !strings.Contains(err.Error(), "10.3 or later") {
		t.Errorf("an old compiler gave %v", err)
	}
}

func FuzzAnIntersectionHoldsWhatBothListsDo(f *testing.F) {
	f.Add("x86_64_v4:,aarch64", "zen2:zen5,:haswell")
	f.Fuzz(func(t *testing.T, a, b string) {
		both, ok := Intersect(a, b)
		for _, u := range All() {
			if (ok && Satisfies(u.Name, both)) != (Satisfies(u.Name, a) && Satisfies(u.Name, b)) {
				t.Fatalf("%q and %q give %q, which is wrong about %s", a, b, both, u)
			}
		}
	})
}

func FuzzAnyCPUInfoGivesATargetOfTheFamily(f *testing.F) {
	f.Add("vendor_id: AuthenticAMD\nflags: mmx sse ssse3\nCPU implementer: 0x41\nCPU part: 0xd08\ncpu: POWER9 (raw)\n")
	f.Fuzz(func(t *testing.T, cpuinfo string) {
		for _, name := range []string{"x86_64", "aarch64", "ppc64le"} {
			if family, _ := Lookup(name); detect(family, strings.NewReader(cpuinfo)).Family() != family {
				t.Errorf("it leaves %s", name)
			}
		}
	})
}
