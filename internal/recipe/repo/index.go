package repo

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"rcache/internal/python/interp"
	"rcache/internal/recipe"
)

// An index holds what can be known only by loading every recipe: who provides
// each virtual, and who has each tag.
type index struct {
	// Program is the stamp of the rcache that wrote the index; another might read recipes differently.
	Program stamp
	Entries []indexEntry // sorted by name
	// Shared are the files that recipes import, such as base classes and other recipes.
	Shared []sharedFile

	providers, tagged map[string][]string
}

type indexEntry struct {
	Name           string
	Stamp          stamp
	Imports        []int // in Shared
	Virtuals, Tags []string
}

type sharedFile struct {
	Path  string
	Stamp stamp
}

// Providers names the recipes that can provide a virtual, sorted. A recipe that does not load provides nothing.
func (s *Stack) Providers(virtual string) ([]string, error) { return s.index().providers[virtual], nil }

// Tags maps each tag to the recipes that have it, sorted. The caller must not change it.
func (s *Stack) Tags() map[string][]string { return s.index().tagged }

// buildIndex loads the recipes that have changed since the index on disk was written.
func (s *Stack) buildIndex() *index {
	file := s.indexFile()
	stored := make(chan *index, 1)
	go func() { stored <- readIndex(file) }()
	names := s.Names()
	x := <-stored

	before := len(x.Entries)
	x.dropStale(s.stamp)
	kept := len(x.Entries)
	var unknown []string
	if kept < len(names) {
		unknown = slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			_, found := slices.BinarySearchFunc(x.Entries, name, func(e indexEntry, name string) int {
				return strings.Compare(e.Name, name)
			})
			return found
		})
	}
	s.extend(x, unknown)
	if changed := kept != before || kept != len(x.Entries); changed && file != "" {
		_ = x.write(file) // Without it the next run is slower, no more.
	}

	x.providers, x.tagged = map[string][]string{}, map[string][]string{}
	for _, e := range x.Entries {
		for _, virtual := range e.Virtuals {
			x.providers[virtual] = append(x.providers[virtual], e.Name)
		}
		for _, tag := range e.Tags {
			x.tagged[tag] = append(x.tagged[tag], e.Name)
		}
	}
	return x
}

// stamp returns the stamp of the recipe that counts for a name.
func (s *Stack) stamp(name string) stamp {
	if r, _ := s.repos.find(name); r != nil {
		return r.stamp(name)
	}
	return stamp{}
}

// indexFile is named after all that can change what recipes declare, other than their files.
func (s *Stack) indexFile() string {
	if s.options.IndexDir == "" {
		return ""
	}
	key := sha256.Sum256(fmt.Append(nil, s.Dirs(), s.options.Arch, s.options.Attributes))
	return filepath.Join(s.options.IndexDir, fmt.Sprintf("recipes-%x.gob", key[:8]))
}

// readIndex returns an empty index in place of one that is absent, damaged or another program's.
func readIndex(file string) *index {
	program, _ := os.Executable() // If it is unknown, so is its stamp.
	fresh, stored := &index{Program: stampOf(os.Stat(program))}, &index{}
	content, err := os.ReadFile(file)
	if err != nil || len(content) < sha256.Size {
		return fresh
	}
	sum, body := [sha256.Size]byte(content), content[sha256.Size:]
	if sum != sha256.Sum256(body) {
		return fresh
	}
	err = gob.NewDecoder(bytes.NewReader(body)).Decode(stored)
	if err != nil || stored.Program != fresh.Program {
		return fresh
	}
	return stored
}

// write stores the index after its digest, so that a reader can tell a torn or interleaved write.
func (x *index) write(file string) error {
	var body bytes.Buffer
	if err := gob.NewEncoder(&body).Encode(x); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	sum := sha256.Sum256(body.Bytes())
	return os.WriteFile(file, append(sum[:], body.Bytes()...), 0o644)
}

func (x *index) dropStale(current func(name string) stamp) {
	changed := make([]bool, len(x.Shared))
	for i, f := range x.Shared {
		x.Shared[i].Stamp = stampOf(os.Stat(f.Path))
		changed[i] = x.Shared[i].Stamp != f.Stamp
	}
	x.Entries = slices.DeleteFunc(x.Entries, func(e indexEntry) bool {
		return e.Stamp != current(e.Name) || slices.ContainsFunc(e.Imports, func(i int) bool { return changed[i] })
	})
}

// extend loads recipes into the index. One that fails is tried again next time,
// as the fault may lie in another file, unless it spent its whole budget.
func (s *Stack) extend(x *index, names []string) {
	places := make(map[string]int, len(x.Shared))
	for i, f := range x.Shared {
		places[f.Path] = i
	}
	var mu sync.Mutex
	_ = s.LoadAll(context.Background(), names, func(i int, r *recipe.Recipe, err error) {
		if err != nil && !interp.IsError(err, interp.BudgetError) && !errors.Is(err, recipe.ErrNotFound) {
			return
		}
		mu.Lock()
		defer mu.Unlock()
		e := indexEntry{Name: names[i], Stamp: s.stamp(names[i])}
		if r != nil {
			e.describe(r, x, places)
		}
		x.Entries = append(x.Entries, e)
	}) // Only its context can fail it.
	slices.SortFunc(x.Entries, func(a, b indexEntry) int { return strings.Compare(a.Name, b.Name) })
}

func (e *indexEntry) describe(r *recipe.Recipe, x *index, places map[string]int) {
	// Strings are copied so that they do not hold their recipe's source in memory.
	for _, tag := range r.Tags {
		e.Tags = append(e.Tags, strings.Clone(tag))
	}
	for _, provision := range r.Provides {
		for _, virtual := range provision.Virtuals {
			if !slices.Contains(e.Virtuals, virtual.Name) {
				e.Virtuals = append(e.Virtuals, strings.Clone(virtual.Name))
			}
		}
	}
	for _, f := range r.Files[1:] {
		if f.Embedded {
			continue
		}
		if _, ok := places[f.Path]; !ok {
			places[f.Path] = len(x.Shared)
			x.Shared = append(x.Shared, sharedFile{f.Path, stampOf(os.Stat(f.Path))})
		}
		e.Imports = append(e.Imports, places[f.Path])
	}
}
