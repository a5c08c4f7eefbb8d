package main

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"rcache/internal/install/tree"
	"rcache/internal/testenv"
)

var (
	reuseWorlds = flag.Int("reuse.worlds", 1, "how many repositories TestReuseEqualsAFreshBuild generates")
	reuseEdits  = flag.Int("reuse.edits", 5, "how many edits it draws in each; 0 makes one of every kind")
	reuseKinds  = flag.String("reuse.kinds", "", "a regular expression for the kinds of edit that it draws from")
	reuseSeed   = flag.Uint64("reuse.seed", 1, "the seed of its first repository")
)

// TestReuseEqualsAFreshBuild edits generated recipes at random. Whenever a package is reused, all are compiled
// into an empty cache too, and both must install the same bytes. A harmless edit must lead to reuse alone.
func TestReuseEqualsAFreshBuild(t *testing.T) {
	testenv.Program(t, "gcc")
	t.Parallel()
	kinds, err := regexp.Compile(*reuseKinds)
	if err != nil {
		t.Fatal(err)
	}
	for i := range *reuseWorlds {
		seed := *reuseSeed + uint64(i)
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := newReuseWorld(t, seed)
			edits := r.drawEdits(*reuseEdits, kinds)
			// Whatever was drawn, the last edit gives every package a new hash and nothing else.
			edits = append(edits, edit{"last", func() { r.editHarmlessly(r.shared, "external's recipe") }})
			for _, e := range edits {
				r.history = append(r.history, e.name)
				e.make()
			}
			t.Logf("%s\n%d edits: %v", strings.Join(r.history, "\n"), len(edits), r.tally)
		})
	}
}

// A reuseWorld is a generated repository, with the cache that has followed its edits.
type reuseWorld struct {
	*site
	random   *rand.Rand
	packages []*genPackage  // each depends on the one before
	shared   *genPackage    // has the words of the base class, the external, the loose files and the environment
	novel    int            // counts the words that were never used before
	tally    map[string]int // counts the statuses
	history  []string
}

func newReuseWorld(t *testing.T, seed uint64) *reuseWorld {
	r := &reuseWorld{site: newSite(t), random: rand.New(rand.NewPCG(seed, 0)), tally: map[string]int{}}
	r.shared = &genPackage{words: map[string]string{}}
	for i, name := range []string{"first", "second", "third"} {
		p := &genPackage{name: name, words: map[string]string{}}
		if i > 0 {
			p.dependency = r.packages[i-1]
			p.types = pickOne(r.random, edgeTypes)
		}
		r.packages = append(r.packages, p)
	}
	effects := slices.Concat(ownEffects, looseEffects)
	for _, i := range r.random.Perm(len(effects)) {
		p := pickOne(r.random, r.packages)
		p.effects = append(p.effects, effects[i])
	}
	r.history = []string{"start"}
	r.build()
	return r
}

func pickOne[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }

// An edit changes the world and builds it.
type edit struct {
	name string
	make func()
}

// drawEdits deals from shuffled decks, so that no kind comes twice before every kind has come once.
func (r *reuseWorld) drawEdits(count int, kinds *regexp.Regexp) []edit {
	var edits []edit
	for len(edits) == 0 || len(edits) < count {
		deck := slices.DeleteFunc(r.deck(), func(e edit) bool { return !kinds.MatchString(e.name) })
		if len(deck) == 0 {
			r.Fatalf("no kind of edit matches %s", kinds)
		}
		r.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		edits = append(edits, deck...)
	}
	if count == 0 {
		return edits
	}
	return edits[:count]
}

// deck has one edit of each kind.
func (r *reuseWorld) deck() []edit {
	var deck []edit
	add := func(apply func(*genPackage, string), among []*genPackage, names ...string) {
		for _, name := range names {
			p := pickOne(r.random, among)
			deck = append(deck, edit{strings.TrimSpace(name + " " + p.name), func() { apply(p, name) }})
		}
	}
	shared := []*genPackage{r.shared}
	used := r.packages[:len(r.packages)-1]
	add(r.editHarmlessly, r.packages, "print", "dead branch", "unread attribute", "file that only a program names")
	add(r.editHarmlessly, shared, "unused method of the base", "external's recipe")
	add(r.addIdleStep, used, "idle step")
	add(r.editForReal, r.packages, "source", "patch", "folder of a patch", "place of a resource", "variant",
		"build environment", "run environment", "file that the recipe reads")
	add(r.editForReal, used, "attribute", "environment hook", "module hook")
	add(r.editForReal, r.packages[1:], "choice of prefix")
	add(r.editForReal, shared, "base class", "flags")
	add(r.editOutside, shared, "external's data", "external's header", "external's program")
	add(r.editBehindHelper, r.packages, "file that a program runs", "file that only a program names")
	add(r.editBesideDependency, r.packages[1:], dependencysFile.name)
	add(r.changeEdge, r.packages[1:], "type of an edge")
	add(r.editBelowBlind, r.packages[1:2], "source below a blind package")
	for _, p := range r.packages {
		for _, e := range p.effects {
			if slices.Contains(ownEffects, e) {
				add(r.editForReal, []*genPackage{p}, e.name)
			}
		}
	}
	for _, e := range looseEffects {
		add(r.editOutside, shared, e.name)
	}
	for _, e := range leaks {
		add(func(p *genPackage, _ string) { r.leak(p, e) }, r.packages, e.name)
	}
	return deck
}

// renew gives a word that no cached hash can stand for.
func (r *reuseWorld) renew(p *genPackage, name string) {
	r.novel++
	p.words[name] = fmt.Sprint("novel", r.novel)
}

// change chooses among few words, so that it often returns to an earlier state and an older build may serve.
func (r *reuseWorld) change(p *genPackage, name string) {
	others := slices.DeleteFunc(slices.Clone(modelWords), func(word string) bool { return word == p.word(name) })
	p.words[name] = pickOne(r.random, others)
}

func (r *reuseWorld) editHarmlessly(p *genPackage, name string) {
	r.renew(p, name)
	if outcome := r.build(); len(outcome["built"]) > 0 || len(outcome["reused"]) == 0 {
		r.fail("a harmless edit gave %v", outcome)
	}
}

// addIdleStep changes a command but no installed file, so the change must stop at that package.
func (r *reuseWorld) addIdleStep(p *genPackage, name string) {
	r.renew(p, name)
	if outcome := r.build(); !slices.Equal(outcome["built"], []string{p.name}) || len(outcome["reused"]) == 0 {
		r.fail("an idle step in %s gave %v", p.name, outcome)
	}
}

func (r *reuseWorld) editForReal(p *genPackage, name string) {
	r.change(p, name)
	r.build()
}

// editOutside also renews the hashes. No hash covers the files outside, so the old entries would stand.
func (r *reuseWorld) editOutside(p *genPackage, name string) {
	r.change(p, name)
	r.renew(p, "external's recipe")
	r.build()
}

func (r *reuseWorld) changeEdge(p *genPackage, _ string) {
	p.types = edgeTypes[(slices.Index(edgeTypes, p.types)+1)%len(edgeTypes)]
	r.build()
}

// editBelowBlind changes a package whose dependent keeps its files, though the next one may see the change.
func (r *reuseWorld) editBelowBlind(p *genPackage, _ string) {
	p.isBlind = true
	r.build()
	r.editForReal(p.dependency, "source")
	p.isBlind = false
	r.build()
}

// during makes an edit while a package has an effect. To keep that effect would prevent all later reuse.
func (r *reuseWorld) during(p *genPackage, e effect, makeEdit func()) {
	p.passing = &e
	r.build()
	makeEdit()
	p.passing = nil
	r.build()
}

func (r *reuseWorld) editBehindHelper(p *genPackage, name string) {
	r.during(p, helperScript, func() { r.editForReal(p, name) })
}

func (r *reuseWorld) editBesideDependency(p *genPackage, _ string) {
	r.during(p, dependencysFile, func() { r.editForReal(p.dependency, "file that only a program names") })
}

// leak builds a package that leaks a hash, and then gives all packages new hashes for no other reason.
func (r *reuseWorld) leak(p *genPackage, e effect) {
	r.during(p, e, func() {
		r.renew(r.shared, "external's recipe")
		r.build()
	})
}

func (r *reuseWorld) fail(format string, args ...any) {
	r.Helper()
	r.Fatalf("%s\nafter these edits:\n%s", fmt.Sprintf(format, args...), strings.Join(r.history, "\n"))
}

func (r *reuseWorld) names() []string {
	var names []string
	for _, p := range r.packages {
		names = append(names, p.name)
	}
	return names
}

// writeFiles leaves alone what is already right, as a changed time may count as a changed external.
func (r *reuseWorld) writeFiles() {
	outside := filepath.Join(r.dir, "outside")
	manifest := fmt.Sprintf(genManifest, strings.Join(r.names(), ", "), outside, r.packages[0].name)
	files := map[string]string{
		genRepository + "/repo.yaml":                   "repo: {namespace: generated, api: v2.0}\n",
		genRepository + "/build_systems/common.py":     r.shared.fill(genBase),
		genRepository + "/packages/outside/package.py": r.shared.fill(genExternal),
		"env/spack.yaml":                               r.shared.fill(manifest),
		"outside/share/data":                           r.shared.fill("<external's data>"),
		"outside/bin/outside-tool":                     r.shared.fill("#!/bin/sh\necho <external's program>\n"),
		"outside/include/outside.h":                    r.shared.fill(`#define OUTSIDE "<external's header>"`),
	}
	for _, e := range looseEffects {
		files["loose/"+e.name] = r.shared.word(e.name)
	}
	for _, p := range r.packages {
		maps.Copy(files, p.files(r.dir))
	}
	for path, text := range files {
		if old, _ := os.ReadFile(filepath.Join(r.dir, path)); string(old) != text { // An absent file is written too.
			r.write(path, []byte(text))
		}
	}
	if err := os.Chmod(filepath.Join(outside, "bin", "outside-tool"), 0o755); err != nil {
		r.Fatal(err)
	}
}

func (r *reuseWorld) rcache(cache string, args ...string) string {
	r.Helper()
	out, err := r.run(r.Context(), append(args, "-e", "env", "--repo", genRepository, "--cache", "./"+cache)...)
	if err != nil {
		r.fail("%v", err)
	}
	return out
}

func (r *reuseWorld) removeAll(folders ...string) {
	for _, folder := range folders {
		if err := tree.RemoveTree(filepath.Join(r.dir, folder)); err != nil {
			r.Fatal(err)
		}
	}
}

// build brings the cache up to today's recipes, checks any reuse, and returns the packages by their status.
func (r *reuseWorld) build() map[string][]string {
	r.writeFiles()
	r.removeAll("env/spack.lock") // A refresh would keep the old flags and variants.
	out := r.rcache("cache", "build", "--json", "--fresh")
	status, reason := field(r, "status", out), field(r, "reason", out)
	outcome := map[string][]string{}
	for _, name := range r.names() {
		r.history = append(r.history, fmt.Sprintf("  %s: %s %s", name, status[name], reason[name]))
		r.tally[status[name]]++
		outcome[status[name]] = append(outcome[status[name]], name)
	}
	if len(outcome["reused"]) > 0 {
		r.compareWithFresh()
	}
	return outcome
}

// compareWithFresh compiles in the same home and installs under the same root, so that no difference is excused.
func (r *reuseWorld) compareWithFresh() {
	r.removeAll("fresh", "home/build")
	status := field(r, "status", r.rcache("fresh", "build", "--json"))
	r.removeAll("home/build")
	kept, fresh := r.installed("cache"), r.installed("fresh")
	for _, name := range r.names() {
		if status[name] != "built" {
			r.fail("%s is %s in an empty cache", name, status[name])
		}
		if paths := kept[name].Differences(fresh[name]); len(paths) > 0 {
			r.fail("%s differs from a fresh build in %v", name, paths)
		}
	}
}

// installed lists each package's files. The variables that load the packages count as a file of each.
func (r *reuseWorld) installed(cache string) map[string]testenv.Listing {
	r.removeAll("root")
	prefixes := field(r, "prefix", r.rcache(cache, "install", "--json", "--root", "root"))
	variables := r.rcache(cache, "load", "--root", "root")
	listings := map[string]testenv.Listing{}
	for _, name := range r.names() {
		listings[name] = testenv.Must(testenv.List(prefixes[name]))
		listings[name]["(run environment)"] = variables
	}
	return listings
}
