package mirror

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"rcache/cache"
	"rcache/fetch"
	"rcache/internal/build"
	"rcache/internal/build/downloads"
	"rcache/internal/parallel"
	"rcache/internal/plan"
	"rcache/internal/workspace"
	"rcache/spec"
	"rcache/verify"
)

// This file keeps the records of what builds download.

// hasRecords reports whether asking for a note is worth a request.
func (m *Mirror) hasRecords(ctx context.Context) (bool, error) {
	_, err := m.Store.Stat(ctx, downloads.RecordsMark)
	if isAbsence(err) {
		return false, nil
	}
	return err == nil, err
}

// recordedBuildAt returns the package and version whose record a key of a mirror is the note for.
func recordedBuildAt(key string) (_ Build, isNote bool) {
	below, isRecorded := strings.CutPrefix(key, downloads.RecordsFolder)
	name, file, _ := strings.Cut(below, "/")
	version, hasSuffix := strings.CutSuffix(file, ".sha256")
	return Build{Package: name, Version: version}, isRecorded && hasSuffix
}

// ownRecord returns the record that a note of the mirror names, or nil if there is no such note.
func (m *Mirror) ownRecord(ctx context.Context, notePath string) (*downloads.Record, error) {
	note, err := cache.ReadAll(ctx, m.Store, notePath, longestNote)
	if isAbsence(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	record, err := m.namedRecord(ctx, note)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; remove it and record the package again", m.Store.Location(notePath), err)
	}
	return record, nil
}

func (m *Mirror) namedRecord(ctx context.Context, note []byte) (*downloads.Record, error) {
	sha256, err := downloads.ParseNote(note)
	if err != nil {
		return nil, err
	}
	paths, _ := downloads.RecordSource(sha256).Paths() // a digest always has them
	content, err := m.Store.Get(ctx, paths.Object, 0, cache.ToEnd)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return downloads.ReadRecord(content, sha256)
}

// itemsOf lists a record's own file, and the bodies of its answers.
func itemsOf(b Build, record *downloads.Record) []Item {
	item := Item{Package: b.Package, Version: b.Version, Role: Recorded}
	item.Source = downloads.RecordSource(verify.Sum(record.Encode()).Hex())
	items := []Item{item}
	for _, answer := range record.Answers {
		if answer.SHA256 != "" {
			item.Source = answer.Source()
			item.URL = answer.URL
			items = append(items, item)
		}
	}
	return items
}

// recordedList lists the files of the records that the mirror has for some builds.
func (m *Mirror) recordedList(ctx context.Context, builds []Build) (*List, error) {
	list := &List{}
	if hasAny, err := m.hasRecords(ctx); !hasAny {
		return list, err
	}
	records, errs := parallel.Attempt(parallel.Width(m.Jobs), builds, func(b Build) (*downloads.Record, error) {
		return m.ownRecord(ctx, downloads.NotePath(b.Package, b.Version))
	})
	for i, b := range builds {
		if errs[i] != nil {
			list.Items = append(list.Items, Item{Package: b.Package, Version: b.Version, Role: Recorded, Err: errs[i]})
		} else if records[i] != nil {
			list.Items = append(list.Items, itemsOf(b, records[i])...)
		}
	}
	return list, nil
}

// carryRecords adds the records that other mirrors have for some builds, and mends the mirror's own.
func (m *Mirror) carryRecords(ctx context.Context, builds []Build) (files []*File, err error) {
	hasOwn, err := m.hasRecords(ctx)
	if err != nil {
		return nil, err
	}
	finder := downloads.NewFinder(m.Fetcher)
	records, errs := parallel.Attempt(parallel.Width(m.Jobs), builds, func(b Build) (*downloads.Record, error) {
		var own *downloads.Record
		if hasOwn {
			var err error
			if own, err = m.ownRecord(ctx, downloads.NotePath(b.Package, b.Version)); err != nil {
				return nil, err
			}
		}
		others, err := finder.Find(ctx, b.Package, b.Version, m.readersOf(&File{Packages: []string{b.Package}}))
		return own.With(others), err
	})
	for i, b := range builds {
		if errs[i] != nil {
			failed := &File{Package: b.Package, Version: b.Version, Role: Recorded}
			failed.end(Failed, errs[i])
			files = append(files, failed)
		} else if records[i] != nil {
			added, err := m.addRecord(ctx, b, records[i])
			files = append(files, added...)
			if err != nil {
				return files, err
			}
		}
	}
	return files, nil
}

// addRecord publishes a record's files, and then the note that leads builds to them.
func (m *Mirror) addRecord(ctx context.Context, b Build, record *downloads.Record) ([]*File, error) {
	readers := m.readersOf(&File{Packages: []string{b.Package}})
	digest, _, err := m.Fetcher.Keep(ctx, bytes.NewReader(record.Encode()), "json", readers)
	if err != nil {
		return nil, err
	}
	files, err := m.each(ctx, (&List{Items: itemsOf(b, record)}).files(), m.addOne)
	isLacking := func(f *File) bool { return f.IsFault() || f.Status == Skipped }
	if err != nil || slices.ContainsFunc(files, isLacking) {
		return files, err
	}
	notes := [][2]string{
		{downloads.RecordsMark, "This mirror has records of downloads."},
		{downloads.NotePath(b.Package, b.Version), digest.Hex()},
	}
	for _, note := range notes {
		if err := m.writeNote(ctx, note[0], note[1]); err != nil {
			return files, err
		}
	}
	return files, nil
}

// writeNote stores one line, unless the mirror has it.
func (m *Mirror) writeNote(ctx context.Context, key, line string) error {
	if m.readNote(ctx, key) == line {
		return nil
	}
	return m.Store.Put(ctx, key, strings.NewReader(line+"\n"), int64(len(line)+1))
}

// A keeper adds the records of builds to a mirror.
type keeper struct {
	mirror *Mirror
	// admitted are the versions that the request takes, with their package's name.
	admitted map[[2]string]bool
	// asked are the nodes whose records are kept even if they are empty, so that they are built only once.
	asked []*spec.Node

	mu    sync.Mutex
	files []*File
}

func (k *keeper) RecordOf(ctx context.Context, node *spec.Node) (*downloads.Record, error) {
	return k.mirror.ownRecord(ctx, downloads.NotePath(node.Name, node.Version.String()))
}

func (k *keeper) KeepRecord(ctx context.Context, node *spec.Node, record *downloads.Record) error {
	b := Build{Package: node.Name, Version: node.Version.String()}
	isAsked := slices.ContainsFunc(k.asked, func(n *spec.Node) bool { return n.Hash == node.Hash })
	if !k.admitted[[2]string{b.Package, b.Version}] || !isAsked && len(record.Answers) == 0 {
		return nil
	}
	k.mu.Lock() // two builds of one version share a note
	defer k.mu.Unlock()
	latest, err := k.RecordOf(ctx, node)
	if err != nil {
		return err
	}
	files, err := k.mirror.addRecord(ctx, b, latest.With(record))
	k.files = append(k.files, files...)
	return err
}

// Record is Create, and then builds the request's packages with the network at hand and keeps what they download.
func (m *Mirror) Record(ctx context.Context, w *workspace.Workspace, r Request) ([]*File, error) {
	if r.All || r.Versions != 0 || r.Target != "" || w.Config.Machine != nil {
		return nil, errors.New("--record builds each spec here, so it cannot go with --all, -n, --target or --site")
	}
	if w.Options.Offline {
		return nil, errors.New("--record needs the network, so it cannot go with --offline")
	}
	var specs []string
	for _, s := range r.Specs {
		specs = append(specs, s.Qualified())
	}
	resolved, err := plan.Resolve(ctx, w, specs, plan.Options{Fresh: r.Fresh, ReadOnly: true})
	if err != nil {
		return nil, err
	}
	nodes := resolved.Nodes()
	if r.Dependencies || len(specs) == 0 {
		nodes = build.Distinct(nodes...)
	}
	list := ForNodes(resolved.Recipes, nodes, r.Selection)
	list.AddIncludes(w.Config.Fetched)
	files, err := m.Create(ctx, list)
	if err != nil || Faults(files) != nil {
		return files, err
	}

	k := &keeper{mirror: m, admitted: map[[2]string]bool{}}
	for _, b := range ForNodes(resolved.Recipes, build.Distinct(nodes...), r.Selection).Builds {
		k.admitted[[2]string{b.Package, b.Version}] = true
	}
	isLeftOut := func(n *spec.Node) bool { return !k.admitted[[2]string{n.Name, n.Version.String()}] }
	fetcher, err := m.fetcherFromItself(w)
	if err != nil {
		return files, err
	}
	k.asked = slices.DeleteFunc(slices.Clone(nodes), isLeftOut)
	err = build.Record(ctx, w, resolved, build.Recording{Nodes: k.asked, Keeper: k, Fetcher: fetcher})
	isListed := func(f *File) bool {
		return slices.ContainsFunc(files, func(listed *File) bool { return listed.Path == f.Path })
	}
	return append(files, slices.DeleteFunc(k.files, isListed)...), err
}

// fetcherFromItself gives builds what the mirror has, which is what a site will get.
func (m *Mirror) fetcherFromItself(w *workspace.Workspace) (*fetch.Fetcher, error) {
	options := w.FetchOptions()
	options.Mirrors = slices.Insert(options.Mirrors, 0, fetch.Mirror{Store: m.Store})
	return fetch.New(options)
}
