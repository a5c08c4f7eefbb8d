package main

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"rcache/internal/testenv"
)

var bundleDamages = flag.Int("bundle.damages", 45, "how many bytes TestAChangedByteOfABundle changes, one at a time")

// A series is the releases of one package. Each has a few bytes more than the last, and a bundle since the last.
type series struct {
	*site
	dice    *rand.Rand
	data    []byte
	version int
}

func newSeries(t testing.TB, size uint64) *series {
	return &series{site: newSite(t), dice: rand.New(diceOf("series")), data: noise("series", size)}
}

// release returns the name of the next bundle.
func (s *series) release() string {
	s.version++
	s.data = slices.Insert(s.data, s.dice.IntN(len(s.data)), fmt.Append(nil, "release ", s.version)...)
	s.write("tree/data", s.data)
	s.write("tree/kept", noise("kept", 2000))
	s.write("tree/config", []byte("prefix="+filepath.Join(s.dir, "tree")))
	s.must("push", "--prefix", "tree", "--cache", "cache", fmt.Sprint("lib@", s.version))
	name := fmt.Sprint(s.version, ".zip")
	create := []string{"bundle", "create", "--cache", "cache", "-o", name, "lib"}
	if s.version > 1 {
		create = append(create, "--since", fmt.Sprint(s.version-1, ".zip"))
	}
	if out := s.must(create...); s.version > 1 && !strings.Contains(out, "as differences") {
		s.Fatal("the bundle has no delta:\n", out)
	}
	return name
}

// prefixes returns those of a version in the tree "root".
func (s *series) prefixes(version int) []string {
	return testenv.Must(filepath.Glob(filepath.Join(s.dir, "root", fmt.Sprintf("lib-%d-*", version))))
}

// checkLatest fails unless the last release is installed as it was pushed.
func (s *series) checkLatest() {
	s.Helper()
	prefix := s.prefixes(s.version)[0]
	files := map[string][]byte{"data": s.data, "kept": noise("kept", 2000), "config": []byte("prefix=" + prefix)}
	for name, want := range files {
		if got, err := os.ReadFile(filepath.Join(prefix, name)); !bytes.Equal(got, want) {
			s.Fatalf("%s of release %d is wrong: %v", name, s.version, err)
		}
	}
}

// week installs the next release over the last, which it then removes. It returns how long the install took.
func (s *series) week() time.Duration {
	bundle := s.release()
	start := time.Now()
	s.must("install", "--root", "root", "--cache", bundle, "lib")
	took := time.Since(start)
	s.checkLatest()
	if s.version > 1 {
		s.must("uninstall", "--root", "root", fmt.Sprint("lib@=", s.version-1))
	}
	return took
}

const weeksOfAYear = 52

// The site keeps only the last release, so no install can depend on an earlier one.
func TestEachOfAYearOfBundlesNeedsOnlyTheLastRelease(t *testing.T) {
	t.Parallel()
	s := newSeries(t, 10_000)
	everyBundle := []string{"install", "--root", "root", "lib"}
	for range weeksOfAYear {
		s.week()
		everyBundle = append(everyBundle, "--cache", fmt.Sprint(s.version, ".zip"))
	}
	s.must("uninstall", "--root", "root", "lib")
	s.must(everyBundle...)
	s.checkLatest()
}

// BenchmarkYearOfBundles compares the median install of a year's last ten weeks with that of its first ten.
func BenchmarkYearOfBundles(b *testing.B) {
	const sample = 10
	for b.Loop() {
		s := newSeries(b, 32<<20)
		s.week() // the first is whole
		var times []time.Duration
		for range weeksOfAYear {
			times = append(times, s.week())
		}
		first := slices.Sorted(slices.Values(times[:sample]))[sample/2]
		last := slices.Sorted(slices.Values(times[weeksOfAYear-sample:]))[sample/2]
		b.ReportMetric(first.Seconds(), "s/first")
		b.ReportMetric(last.Seconds(), "s/last")
	}
}

func TestAChangedByteOfABundleOrItsBaseGivesTheRightFilesOrARefusal(t *testing.T) {
	t.Parallel()
	s := newSeries(t, 10_000)
	s.week()
	s.release()
	prefix := s.prefixes(1)[0]
	installed := testenv.Must(filepath.Glob(filepath.Join(prefix, "*")))
	record := filepath.Join(s.dir, "root/.rcache/installed", filepath.Base(prefix))
	installed = append(installed, filepath.Join(record, "members"), filepath.Join(record, "plan"))
	aside := filepath.Join(s.dir, "aside")

	refusals := 0
	for i := range *bundleDamages {
		install := []string{"install", "--root", "root", "--cache", "2.zip", "lib@2"}
		victim := filepath.Join(s.dir, "2.zip")
		switch i % 3 {
		case 1:
			victim = installed[s.dice.IntN(len(installed))]
		case 2:
			victim = filepath.Join(s.dir, "1.zip")
			install = append(install, "--cache", victim)
			s.rename(prefix, aside)
		}
		intact := testenv.Must(os.ReadFile(victim))
		changed := bytes.Clone(intact)
		at := s.dice.IntN(len(changed))
		changed[at] ^= byte(1 + s.dice.IntN(255))
		relative := testenv.Must(filepath.Rel(s.dir, victim))
		s.write(relative, changed)

		_, err := s.run(t.Context(), install...)
		s.write(relative, intact)
		switch {
		case err == nil:
			s.checkLatest()
			s.must("uninstall", "--root", "root", "lib@2")
		case !strings.Contains(err.Error(), "exit status 1\n") || len(s.prefixes(2)) > 0:
			t.Fatalf("byte %d of %s: no clean refusal: %v", at, victim, err)
		default:
			refusals++
		}
		if i%3 == 2 {
			s.rename(aside, prefix)
		}
	}
	t.Logf("%d of %d changes were refused", refusals, *bundleDamages)
	if refusals < *bundleDamages/3 {
		t.Error("too few changes were noticed")
	}
	s.must("install", "--root", "root", "--cache", "2.zip", "lib@2")
	s.checkLatest()
}

func (s *series) rename(from, to string) {
	if err := os.Rename(from, to); err != nil {
		s.Fatal(err)
	}
}
