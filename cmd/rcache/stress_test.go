package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"rcache/buildcache"
	"rcache/buildcache/maintain"
	"rcache/cache"
	"rcache/internal/testenv"
	"rcache/spec"
	"rcache/verify"
)

var (
	stressPushes = flag.Int(
		"stress.pushes",
		64,
		"how many pushes of TestSharedCacheUnderKillsAndFaults must be acknowledged",
	)
	stressSeed = flag.Uint64("stress.seed", 1, "the seed of its kills, faults and trees")
)

// A site runs the real program in one home.
type site struct {
	testing.TB
	dir, program string
	env          []string
}

func newSite(t testing.TB) *site {
	dir := t.TempDir()
	s := &site{t, dir, testenv.Binary(t), testenv.Home(t, dir)}
	s.must("key", "create")
	return s
}

// run kills the program if ctx ends, and returns what it printed.
func (s *site) run(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, s.program, args...)
	var messages bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stderr = s.dir, s.env, &messages
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("rcache %s: %w\n%s%s", strings.Join(args, " "), err, out, &messages)
	}
	return string(out), err
}

func (s *site) must(args ...string) string {
	s.Helper()
	out, err := s.run(s.Context(), args...)
	if err != nil {
		s.Fatal(err)
	}
	return out
}

func (s *site) write(name string, data []byte) {
	path := filepath.Join(s.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		s.Error(err)
	}
	if err := os.WriteFile(path, data, 0o666); err != nil {
		s.Error(err)
	}
}

// A stressLine has the fields of push, install and prune that the test reads.
type stressLine struct {
	Name, Version, Hash, Prefix string
	Download                    int
}

func stressLines(out string) (lines []stressLine) {
	for text := range strings.Lines(out) {
		var line stressLine
		if json.Unmarshal([]byte(text), &line) == nil {
			lines = append(lines, line)
		}
	}
	return lines
}

// A stress is writers, installers and a pruner at work on one cache.
//
// The pruner keeps a lock of the acknowledged pushes and whatever is younger than
// the oldest running one, and gives unused blobs no grace. Writers also push
// entries for it to remove, and then push those again, or their blobs under
// another version, just as it is about to. Most trees of a name resemble each other,
// so pushes store deltas from bases that may be going, and installs follow them.
type stress struct {
	*site
	cache  *buildcache.Cache // reached without faults
	serial atomic.Int64

	mu        sync.Mutex
	kept      []spec.Root
	deltas    []string // the keys of those that the kept pushes have made
	abandoned []string // versions
	running   map[*time.Time]bool
	counts    map[string]int
	took      map[string]time.Duration // by the last run of each command that was not killed
}

const (
	stressCache      = "s3://" + testenv.Bucket + "/cache"
	stressWriters    = 16
	stressInstallers = 2
	madeFromBase     = "made from a base"
)

func TestSharedCacheUnderKillsAndFaults(t *testing.T) {
	server := testenv.StartMinIO(t)
	proxy := testenv.StartProxy(
		t,
		server.Endpoint,
		testenv.Faults{Resets: 0.02, Unavailable: 0.02, LostReplies: 0.02, ShortReads: 0.02, Seed: *stressSeed},
	)
	s := &stress{
		site:    newSite(t),
		running: map[*time.Time]bool{},
		counts:  map[string]int{},
		took:    map[string]time.Duration{},
	}
	s.env = slices.Concat(s.env, server.Env(), []string{"AWS_ENDPOINT_URL=" + proxy.URL})
	server.Setenv(t)
	s.cache = &buildcache.Cache{
		Store:  testenv.Must(cache.Open(stressCache, cache.Options{})),
		Policy: verify.Policy{AllowUnsigned: true},
	}

	var actors sync.WaitGroup
	steps := slices.Concat(
		slices.Repeat([]func(*rand.Rand){s.push}, stressWriters),
		slices.Repeat([]func(*rand.Rand){s.install}, stressInstallers),
	)
	for i, step := range append(steps, s.prune) {
		actors.Go(func() {
			dice := rand.New(rand.NewPCG(*stressSeed, uint64(i)))
			for len(s.acknowledged()) < *stressPushes && !t.Failed() {
				step(dice)
			}
		})
	}
	actors.Wait()
	t.Logf("%d pushes had to stay, with %d deltas; %d faults were injected; %v",
		len(s.kept), len(s.deltas), proxy.Injected(), s.counts)

	proxy.Set(testenv.Faults{})
	for _, key := range s.deltas {
		if _, err := s.cache.Store.Stat(t.Context(), key); err != nil {
			t.Errorf("a delta is lost: %v", err)
		}
	}
	for roots := range slices.Chunk(s.kept, stressWriters) {
		args := []string{"install", "--json", "--cache", stressCache, "--root", "tree"}
		for _, root := range roots {
			args = append(args, root.Node.Name+"/"+root.Node.Hash)
		}
		installed := stressLines(s.must(args...))
		if s.checkInstalled(installed); len(installed) != len(roots) {
			t.Errorf("%d of %d were installed", len(installed), len(roots))
		}
	}
	t.Logf("in all, %d packages were %s", s.counts[madeFromBase], madeFromBase)
	if len(s.deltas) == 0 || s.counts[madeFromBase] == 0 {
		t.Error("deltas were not in use")
	}
	// A killed writer may leave the index behind, and nothing else.
	out, _ := s.run(t.Context(), "verify", "--json", stressCache)
	if sound := strings.Count(out, `"status":"ok"`); sound < len(s.kept) || sound != strings.Count(out, `"hash"`) {
		t.Errorf("the cache is not sound:\n%s", out)
	}
	s.must("verify", "--repair", "--quick", stressCache)
}

func (s *stress) acknowledged() []spec.Root {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clip(s.kept)
}

func (s *stress) note(what string, n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[what] += n
}

// attempt runs a command, and kills one in six part way. It fails the test for any error that excuses does not match.
func (s *stress) attempt(dice *rand.Rand, excuses string, args ...string) (lines []stressLine, succeeded bool) {
	ctx, command := s.Context(), args[0]
	s.mu.Lock()
	usual := s.took[command]
	s.mu.Unlock()
	if share := 6 * dice.Float64(); share < 1 && usual > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, time.Duration(share*float64(usual)))
		defer cancel()
	}
	start := time.Now()
	out, err := s.run(ctx, append(args, "--json", "--cache", stressCache)...)
	switch {
	case err == nil:
		s.note(command+" ok", 1)
	case ctx.Err() != nil:
		s.note(command+" killed", 1)
		return nil, false
	case regexp.MustCompile(excuses).MatchString(err.Error()):
		s.note(command+" failed", 1)
	default:
		s.Error(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.took[command] = time.Since(start)
	return stressLines(out), err == nil
}

// treeOf names the tree that a version is pushed from.
func treeOf(version string) string {
	tree, _, _ := strings.Cut(version, ".")
	return tree
}

func diceOf(label string) *rand.ChaCha8 {
	return rand.NewChaCha8(sha256.Sum256(fmt.Append(nil, *stressSeed, label)))
}

func noise(label string, size uint64) []byte {
	data := make([]byte, size)
	_, _ = diceOf(label).Read(data)
	return data
}

// nameOf shares the trees among five packages.
func nameOf(tree string) string { return fmt.Sprint("pkg", diceOf("name"+tree).Uint64()%5) }

// payload is up to 256 kB that do not compress, or now and then enough for several
// frames. Three in four are the start of what all of a name have, with a few bytes inserted.
func payload(tree string) []byte {
	dice := diceOf(tree)
	size := dice.Uint64() % (256 << 10)
	if size%50 == 0 {
		size += 9 << 20
	}
	if dice.Uint64()%4 == 0 {
		return noise(tree, size)
	}
	common := noise(nameOf(tree), max(size, 200<<10))
	return slices.Insert(common, int(size/2), noise(tree, 100)...)
}

// nextVersion is that of a new tree, or one that was abandoned, or a new one of such a tree.
func (s *stress) nextVersion(dice *rand.Rand) (version string, isNewTree bool) {
	serial := strconv.FormatInt(s.serial.Add(1), 10)
	s.mu.Lock()
	defer s.mu.Unlock()
	const backlog = 4 // gives the pruner time to choose them
	if len(s.abandoned) > backlog && dice.IntN(3) == 0 {
		version = s.abandoned[0]
		if s.abandoned = s.abandoned[1:]; dice.IntN(2) == 0 {
			return version, false
		}
		return treeOf(version) + "." + serial, false
	}
	s.write(filepath.Join(serial, "payload"), payload(serial))
	s.write(filepath.Join(serial, "prefix"), []byte(filepath.Join(s.dir, serial)))
	return serial + ".0", true
}

func (s *stress) push(dice *rand.Rand) {
	version, isNewTree := s.nextVersion(dice)
	start := time.Now()
	s.mu.Lock()
	s.running[&start] = true
	s.mu.Unlock()
	name := nameOf(treeOf(version))
	lines, acknowledged := s.attempt(
		dice,
		"unreachable",
		"push",
		"--prefix",
		filepath.Join(s.dir, treeOf(version)),
		name+"@"+version,
	)
	var node *spec.Node
	var deltas []maintain.Object
	if acknowledged && dice.IntN(5) > 0 {
		entry, err := s.cache.Entry(
			s.Context(),
			buildcache.Ref{Name: name, Version: spec.MustVersion(version), Hash: lines[0].Hash},
		)
		if err == nil {
			node, err = entry.Node(s.Context())
		}
		// A tree that is pushed again names the delta of its earlier push, which may be gone by then.
		if err == nil && isNewTree {
			deltas = maintain.DeltaObjects(entry)
		}
		if err != nil {
			s.Errorf("an acknowledged push is lost: %v", err)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, delta := range deltas {
		s.deltas = append(s.deltas, delta.Key)
	}
	if delete(s.running, &start); node != nil {
		s.kept = append(s.kept, spec.Root{Spec: spec.MustParse(name + "@" + version), Node: node})
	} else {
		s.abandoned = append(s.abandoned, version)
	}
}

func (s *stress) install(dice *rand.Rand) {
	kept := s.acknowledged()
	if len(kept) == 0 {
		time.Sleep(50 * time.Millisecond)
		return
	}
	node := kept[len(kept)-1-dice.IntN(min(len(kept), 50))].Node
	want, excuses := "/"+node.Hash, "unreachable"
	if dice.IntN(3) == 0 { // the newest may be pruned while it is read
		want, excuses = node.Name, "unreachable|blob is missing"
	}
	lines, _ := s.attempt(dice, excuses, "install", "--root", "tree", want)
	s.checkInstalled(lines)
}

func (s *stress) checkInstalled(lines []stressLine) {
	for _, line := range lines {
		files := map[string][]byte{"payload": payload(treeOf(line.Version)), "prefix": []byte(line.Prefix)}
		if 0 < line.Download && line.Download < len(files["payload"])/2 {
			s.note(madeFromBase, 1)
		}
		for file, want := range files {
			if got, err := os.ReadFile(filepath.Join(line.Prefix, file)); !bytes.Equal(got, want) {
				s.Errorf("a bad install: %s of %s: %v", file, line.Prefix, err)
			}
		}
	}
}

func (s *stress) prune(dice *rand.Rand) {
	s.mu.Lock()
	lock, oldest := &spec.Lock{Roots: slices.Clip(s.kept)}, time.Now()
	for start := range s.running {
		if start.Before(oldest) {
			oldest = *start
		}
	}
	hold := min(4*time.Second+s.took["prune"], 30*time.Second)
	s.mu.Unlock()
	args := []string{
		"prune",
		"--grace",
		"0s",
		"--hold",
		hold.String(),
		"--older-than",
		oldest.Add(-10 * time.Millisecond).Format(time.RFC3339Nano),
	}
	if len(lock.Roots) > 0 {
		s.write("kept.lock", testenv.Must(json.Marshal(lock)))
		args = append(args, "--keep", "kept.lock")
	}
	removed, _ := s.attempt(dice, "unreachable|too slow|deadline exceeded", args...)
	s.note("entries pruned", len(removed))
}
