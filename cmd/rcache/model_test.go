package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"rcache/internal/build/phases"
)

var (
	modelSteps     = flag.Int("model.steps", 300, "how many steps TestModel takes")
	modelSeed      = flag.Uint64("model.seed", 1, "the seed of its first world")
	modelInProcess = flag.Bool("model.inprocess", false, "spare the start of a process for each of its commands")
)

// TestMain lets the tests' own program be the child of a build, as commands that run in this process need.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == phases.ChildCommand {
		main()
	}
	os.Exit(m.Run())
}

// stepsInAWorld bounds what must be replayed after a failure: each world starts empty, with the next seed.
const stepsInAWorld = 500

// TestModel takes random steps over two locks that share a library, two caches and two trees.
// Whatever came before, a hash names one build, and every installed program gives its answer.
func TestModel(t *testing.T) {
	tally := map[string]int{}
	for done := 0; done < *modelSteps && !t.Failed(); done += stepsInAWorld {
		seed := *modelSeed + uint64(done/stepsInAWorld)
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := newModel(t, seed, tally)
			for range min(stepsInAWorld, *modelSteps-done) {
				m.takeStep()
			}
		})
	}
	t.Log(tally)
	for _, event := range []string{"built", "cached", "stopped by drift", "replaced", "ran"} {
		if tally[event] == 0 && !t.Failed() {
			t.Errorf("no step led to %q, so the steps are too few to show anything", event)
		}
	}
}

var (
	modelPrograms = []string{"app", "tool"} // each has an environment of its own name
	modelCaches   = []string{"near", "far"}
	modelTrees    = []string{"left", "right"}
	modelWords    = []string{"red", "green", "blue"}
)

// A model is one world, and what must be true of it.
type model struct {
	*world
	random *rand.Rand
	tally  map[string]int

	words   map[string]string // by package: what its recipe says today
	locks   map[string]locked // by program
	meaning map[string]inputs // by hash
	builds  map[string][]int  // by hash: the steps at which it was built
	yanked  map[string]bool   // hashes that were ever withdrawn
	trees   map[string]map[string]installed
	bundle  *locked // what the last bundle holds
}

// inputs are all that a hash stands for.
type inputs struct{ name, word, libraryWord string }

// locked are the hashes of an environment.
type locked struct{ name, program, library string }

func (l locked) hashes() []string { return []string{l.library, l.program} }

func newModel(t *testing.T, seed uint64, tally map[string]int) *model {
	m := &model{
		world:   newWorld(t),
		random:  rand.New(rand.NewPCG(seed, 0)),
		tally:   tally,
		words:   map[string]string{},
		locks:   map[string]locked{},
		meaning: map[string]inputs{},
		builds:  map[string][]int{},
		yanked:  map[string]bool{},
		trees:   map[string]map[string]installed{},
	}
	m.editRecipe("lib", modelWords[0])
	for _, program := range modelPrograms {
		m.editRecipe(program, modelWords[0])
		m.write(program+"/spack.yaml", fmt.Appendf(nil, "spack:\n  specs: [%s]\n", program))
	}
	for i, program := range modelPrograms {
		m.check(m.rcache("resolve", "-e", program))
		m.learnLock(program)
		m.build(program, modelCaches[i:i+1], "")
	}
	return m
}

func (m *model) pick(choices []string) string { return choices[m.random.IntN(len(choices))] }

// pickCaches returns one cache or both, in either order.
func (m *model) pickCaches() []string {
	caches := slices.Clone(modelCaches)
	if m.random.IntN(2) == 0 {
		slices.Reverse(caches)
	}
	return caches[:1+m.random.IntN(2)]
}

func (m *model) takeStep() {
	m.step++
	program := m.pick(modelPrograms)
	lock := m.locks[program]
	tree := m.pick(modelTrees)
	caches := m.pickCaches()
	steps := []struct {
		name   string
		weight int
		take   func()
	}{
		{"edit", 3, func() { m.editRecipe(m.pick([]string{"lib", program}), m.pick(modelWords)) }},
		{"revert", 3, func() { m.revertTo(lock) }},
		{"build", 3, func() { m.build(program, caches, "") }},
		{"refresh", 2, func() { m.refresh(program, caches) }},
		{"rebuild", 1, func() { m.build(program, caches, m.pick([]string{"lib", program})) }},
		{"copy", 2, func() { m.copyFrom(caches[0]) }},
		{"yank", 1, func() { m.yank(caches[0], m.pick(lock.hashes())) }},
		{"prune", 1, func() { m.prune(caches[0], lock) }},
		{"bundle", 1, func() { m.createBundle(lock, caches) }},
		{"unbundle", 1, func() { m.useBundle(tree, caches[0]) }},
		{"install", 4, func() { m.install(lock, caches, tree) }},
		{"uninstall", 2, func() { m.uninstall(tree) }},
		{"gc", 1, func() { m.collect(tree) }},
	}
	var urn []int
	for i, step := range steps {
		urn = append(urn, slices.Repeat([]int{i}, step.weight)...)
	}
	step := steps[urn[m.random.IntN(len(urn))]]
	m.tally["step "+step.name]++
	step.take()
	for _, tree := range modelTrees {
		m.checkTree(tree)
	}
}

func (m *model) editRecipe(name, word string) {
	m.words[name] = word
	m.writeRecipe(name, word)
}

func (m *model) revertTo(lock locked) {
	wanted := m.meaning[lock.program]
	m.editRecipe(lock.name, wanted.word)
	m.editRecipe("lib", wanted.libraryWord)
}

// learnLock reads a lock that was just given today's hashes. Hashes and inputs must match one to one.
func (m *model) learnLock(program string) {
	lock := m.readLock(program)
	m.locks[program] = lock
	today := map[string]inputs{
		lock.library: {"lib", m.words["lib"], ""},
		lock.program: {program, m.words[program], m.words["lib"]},
	}
	for hash, now := range today {
		for known, before := range m.meaning {
			if (known == hash) != (before == now) {
				m.fail("%s stands for %v, and %s for %v", known, before, hash, now)
			}
		}
		m.meaning[hash] = now
	}
}

func (m *model) hasDrifted(hash string) bool {
	return m.meaning[hash].word != m.words[m.meaning[hash].name]
}

func (m *model) refresh(program string, caches []string) {
	if m.random.IntN(2) == 0 {
		m.check(m.rcache("resolve", "-e", program, "--refresh"))
		m.learnLock(program)
		return
	}
	said, err := m.rcache(withCaches(caches, "build", "-e", program, "--refresh")...)
	m.check(said, err)
	m.learnLock(program)
	m.checkDelivery(m.locks[program], caches, said)
}

// build must build what no cache has, and what is to be rebuilt, unless one of those has drifted.
func (m *model) build(program string, caches []string, rebuild string) {
	lock := m.locks[program]
	args := withCaches(caches, "build", "-e", program)
	if rebuild != "" {
		args = append(args, "--rebuild", rebuild)
	}
	wanted := map[string]bool{} // whether a hash must be built, as far as the model can tell
	mustStop := false
	mayStop := false
	for _, hash := range lock.hashes() {
		isRebuilt := m.meaning[hash].name == rebuild
		switch {
		case rebuild == "lib" && !isRebuilt:
			continue
		case isRebuilt || !m.isListed(caches, hash):
			wanted[hash] = true
			mustStop = mustStop || m.hasDrifted(hash)
		case m.yanked[hash]: // a withdrawal in one cache may outrank an entry in the other
			mayStop = mayStop || m.hasDrifted(hash)
		default:
			wanted[hash] = false
		}
	}
	said, err := m.rcache(args...)
	if m.readLock(program) != lock {
		m.fail("a build without --refresh changed the lock")
	}
	if mustStop || mayStop && err != nil {
		m.expectError(err, "drifted")
		m.tally["stopped by drift"]++
		return
	}
	m.check(said, err)
	for _, line := range said {
		if want, known := wanted[line.Hash]; known && want != (line.Status == "built") {
			m.fail("%s is %s", line.Name, line.Status)
		}
	}
	m.checkDelivery(lock, caches, said)
}

// checkDelivery installs into an empty tree what a build has called cached or built.
func (m *model) checkDelivery(lock locked, caches []string, said []resultLine) {
	args := withCaches(caches, "install", "--root", m.path("empty"))
	for _, line := range said {
		m.tally[line.Status]++
		args = append(args, "/"+line.Hash)
		if line.Status == "built" {
			m.builds[line.Hash] = append(m.builds[line.Hash], m.step)
		}
	}
	m.check(m.rcache(args...))
	delivered := m.readTree("empty")
	for _, line := range said {
		got, found := delivered[line.Hash]
		if !found || (got.builtAt == m.step) != (line.Status == "built") {
			m.fail("%s of %s is %s, and an install delivers %+v", line.Name, lock.name, line.Status, got)
		}
	}
	m.checkAnswers(delivered)
	m.remove("empty")
}

func (m *model) copyFrom(source string) {
	target := modelCaches[1-slices.Index(modelCaches, source)]
	m.copyCache(source, target, m.listed(source))
}

// copyCache must leave the target with all that either had, unless it was withdrawn or neither has its library.
func (m *model) copyCache(source, target string, offered []string) {
	wanted := slices.Concat(offered, m.listed(target))
	_, err := m.rcache("copy", m.path(source), m.path(target))
	m.forget(target)
	isYanked := func(hash string) bool { return m.yanked[hash] }
	lacksLibrary := func(hash string) bool {
		isItsLibrary := func(other string) bool { return m.needs(hash, other) }
		return m.meaning[hash].name != "lib" && !slices.ContainsFunc(wanted, isItsLibrary)
	}
	if err != nil && slices.ContainsFunc(offered, lacksLibrary) {
		m.expectError(err, "it needs lib")
		m.tally["copy refused"]++
		wanted = slices.DeleteFunc(slices.Clone(wanted), lacksLibrary)
	} else {
		m.check(nil, err)
	}
	m.checkListed(target, slices.DeleteFunc(wanted, isYanked))
}

func (m *model) checkListed(cache string, hashes []string) {
	for _, hash := range hashes {
		if !slices.Contains(m.listed(cache), hash) {
			m.fail("%s has lost %s", cache, hash)
		}
	}
}

func (m *model) yank(cache, hash string) {
	before := m.listed(cache)
	if !slices.Contains(before, hash) {
		return
	}
	said, err := m.rcache("yank", "--cache", m.path(cache), "/"+hash)
	m.check(said, err)
	m.forget(cache)
	for _, line := range said {
		if m.meaning[line.Hash].name != m.meaning[hash].name {
			m.fail("the withdrawal of %s took %s along", hash, line.Name)
		}
		m.yanked[line.Hash] = true
		before = slices.DeleteFunc(before, func(other string) bool { return other == line.Hash })
	}
	if m.isListed([]string{cache}, hash) {
		m.fail("%s is still listed", hash)
	}
	m.checkListed(cache, before)
}

func (m *model) prune(cache string, lock locked) {
	isMissing := func(hash string) bool { return !m.isListed([]string{cache}, hash) }
	kept := slices.DeleteFunc(lock.hashes(), isMissing)
	_, err := m.rcache("prune", m.path(cache), "--keep", m.path(lock.name), "--grace", "0s")
	m.forget(cache)
	if len(kept) == len(lock.hashes()) {
		m.check(nil, err)
	}
	m.checkListed(cache, kept)
}

func (m *model) createBundle(lock locked, caches []string) {
	m.remove("bundle.zip")
	m.bundle = nil
	_, err := m.rcache(withCaches(caches, "bundle", "create", "-e", lock.name, "-o", m.path("bundle.zip"))...)
	if m.wasServed(lock, caches, nil, err) {
		m.bundle = &lock
	}
}

// useBundle brings in a bundle, which may be older than what the tree or the cache has by now.
func (m *model) useBundle(tree, cache string) {
	switch {
	case m.bundle == nil:
	case m.random.IntN(2) == 0:
		m.copyCache("bundle.zip", cache, m.bundle.hashes())
	default:
		said, err := m.rcache("install", "--cache", "./bundle.zip", "--root", m.path(tree), "/"+m.bundle.program)
		m.check(said, err)
		m.checkInstalled(*m.bundle, tree, said)
	}
}

func (m *model) install(lock locked, caches []string, tree string) {
	said, err := m.rcache(withCaches(caches, "install", "-e", lock.name, "--root", m.path(tree))...)
	if m.wasServed(lock, caches, m.trees[tree], err) {
		m.checkInstalled(lock, tree, said)
	}
}

// wasServed judges the end of a command that needs a lock's packages, from the caches or from a tree.
func (m *model) wasServed(lock locked, caches []string, tree map[string]installed, err error) bool {
	mayFail := false
	for _, hash := range lock.hashes() {
		isCached := m.isListed(caches, hash)
		if _, isInstalled := tree[hash]; err == nil && !isCached && !isInstalled {
			m.fail("%s came from nowhere", hash)
		}
		mayFail = mayFail || !isCached || m.yanked[hash]
	}
	if err == nil || !mayFail {
		m.check(nil, err)
		return true
	}
	m.expectError(err, "withdrawn", "no entry")
	m.tally["not served"]++
	return false
}

// checkInstalled compares what an install said with what it did, and lets the model follow.
func (m *model) checkInstalled(lock locked, tree string, said []resultLine) {
	before := m.trees[tree]
	after := m.readTree(tree)
	for _, hash := range lock.hashes() {
		if _, found := after[hash]; !found {
			m.fail("%s was not installed", hash)
		}
	}
	for hash, old := range before {
		now, found := after[hash]
		saidReplaced := slices.ContainsFunc(said, func(l resultLine) bool { return l.Hash == hash && l.Replaced })
		if !found || now.revision < old.revision || saidReplaced != (now != old) {
			m.fail("%s went from %+v to %+v, and install said %+v", hash, old, now, said)
		}
		if saidReplaced {
			m.tally["replaced"]++
		}
	}
	m.trees[tree] = after
}

func (m *model) uninstall(tree string) {
	hashes := sortedHashes(m.trees[tree])
	if len(hashes) == 0 {
		return
	}
	hash := m.pick(hashes)
	m.check(m.rcache("uninstall", "--dependents", "--root", m.path(tree), "/"+hash))
	for _, other := range hashes {
		if other == hash || m.needs(other, hash) {
			delete(m.trees[tree], other)
		}
	}
}

func (m *model) needs(program, library string) bool {
	return m.meaning[library].name == "lib" && m.meaning[program].libraryWord == m.meaning[library].word
}

// collect must remove just the libraries that no program needs, as only programs are ever asked for.
func (m *model) collect(tree string) {
	m.check(m.rcache("gc", "--root", m.path(tree)))
	hashes := sortedHashes(m.trees[tree])
	for _, hash := range hashes {
		isNeeded := slices.ContainsFunc(hashes, func(other string) bool { return m.needs(other, hash) })
		if m.meaning[hash].name == "lib" && !isNeeded {
			delete(m.trees[tree], hash)
		}
	}
}

// checkTree wants a tree to hold what the model says, whatever the step has touched.
func (m *model) checkTree(tree string) {
	found := m.readTree(tree)
	if fmt.Sprint(found) != fmt.Sprint(m.trees[tree]) {
		m.fail("%s holds %v, and should hold %v", tree, found, m.trees[tree])
	}
	m.checkAnswers(found)
}

// checkAnswers runs each program. It must be a known build of its hash, and find the library that it was made for.
func (m *model) checkAnswers(tree map[string]installed) {
	for hash, p := range tree {
		want := m.meaning[hash]
		if p.word != want.word || !slices.Contains(m.builds[hash], p.builtAt) {
			m.fail("%s stands for %v, built at %v, and holds %+v", hash, want, m.builds[hash], p)
		}
		if want.name == "lib" {
			continue
		}
		answer := m.runProgram(filepath.Join(p.prefix, "run"))
		if wanted := fmt.Sprintf("%s %d with %s\n", want.word, p.builtAt, want.libraryWord); answer != wanted {
			m.fail("%s answers %q, and should answer %q", p.prefix, answer, wanted)
		}
		m.tally["ran"]++
	}
}

func (m *model) expectError(err error, causes ...string) {
	names := func(cause string) bool { return strings.Contains(err.Error(), cause) }
	if err == nil || !slices.ContainsFunc(causes, names) {
		m.fail("want an error that says one of %q, got %v", causes, err)
	}
}
