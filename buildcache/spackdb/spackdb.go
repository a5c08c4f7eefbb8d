// Package spackdb reads and writes the JSON that is both the database of a
// Spack install tree and the index of a Spack build cache.
package spackdb

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	json "github.com/go-json-experiment/json/v1"

	"rcache/spec"
)

// The versions of the format that can be read.
const (
	oldestVersion = 6 // Spack 0.18 to 0.20
	Version       = 8 // Spack 1.x; 7 is that of 0.21 to 0.23
)

// A DB is a database or an index. It is not safe for concurrent use.
type DB struct {
	Version int
	Records map[string]*Record // by hash

	nodes *spec.Table
}

// A Record is one node and its state.
type Record struct {
	Spec     json.RawMessage `json:"spec"`      // as it was read, so that a rewrite changes nothing
	RefCount int             `json:"ref_count"` // how many records name this one

	InBuildcache bool `json:"in_buildcache,omitempty"` // in an index only

	// The rest is in a database only.
	Path          string  `json:"path,omitempty"`
	Installed     bool    `json:"installed"`
	Explicit      bool    `json:"explicit"`
	Time          float64 `json:"installation_time"` // seconds since 1970
	DeprecatedFor string  `json:"deprecated_for,omitempty"`
	Origin        string  `json:"origin,omitempty"`
}

// Name returns the package's name, or "" if the record is damaged. It is cheaper than [DB.Node].
func (r *Record) Name() string {
	var node struct{ Name string }
	_ = json.Unmarshal(r.Spec, &node)
	return node.Name
}

type file[R any] struct {
	Database struct {
		Version  string       `json:"version"`
		Installs map[string]R `json:"installs"`
	} `json:"database"`
}

// New returns an empty database of the newest version.
func New() *DB { return &DB{Version: Version, Records: map[string]*Record{}} }

// Parse reads a database or an index. Its nodes are not decoded yet.
func Parse(data []byte) (*DB, error) {
	var in file[*Record]
	if err := json.NewDecoder(bytes.NewReader(data)).Decode(&in); err != nil {
		return nil, fmt.Errorf("it is not a Spack database: %w", err)
	}
	if in.Database.Installs == nil {
		return nil, errors.New("it is not a Spack database: it has no installs")
	}
	version, _ := strconv.Atoi(in.Database.Version)
	if version < oldestVersion || version > Version {
		return nil, fmt.Errorf("%w: Spack database version %q; rcache reads %d to %d",
			errors.ErrUnsupported, in.Database.Version, oldestVersion, Version)
	}
	for hash, r := range in.Database.Installs {
		if r == nil || r.Spec == nil {
			return nil, fmt.Errorf("its record %s has no spec", hash)
		}
	}
	return &DB{Version: version, Records: in.Database.Installs}, nil
}

// specFormat is 3, 4 and 5 for the versions 6, 7 and 8.
func (db *DB) specFormat() int { return db.Version - 3 }

// Node returns the graph under a hash.
func (db *DB) Node(hash string) (*spec.Node, error) {
	if db.nodes == nil {
		db.nodes = spec.NewTable(db.specFormat(), func(hash string) json.RawMessage {
			if r := db.Records[hash]; r != nil {
				return r.Spec
			}
			return nil
		})
	}
	return db.nodes.Node(hash)
}

// Add returns the record of n. Where n or a node below it has none, it gets one
// that is neither installed nor in the build cache. It fails only for an older
// version than the newest, which cannot hold every node.
func (db *DB) Add(n *spec.Node) (*Record, error) {
	if r := db.Records[n.Hash]; r != nil {
		return r, nil
	}
	data, err := n.MarshalNode(db.specFormat())
	if err != nil {
		return nil, err
	}
	for _, dep := range n.Direct(spec.AllTypes) {
		r, err := db.Add(dep)
		if err != nil {
			return nil, err
		}
		r.RefCount++
	}
	// Spack cannot read a spliced node unless its build spec has a record too.
	if built := n.BuildSpec(); built != nil {
		if _, err := db.Add(built); err != nil {
			return nil, err
		}
	}
	db.Records[n.Hash] = &Record{Spec: data}
	return db.Records[n.Hash], nil
}

// MarshalStore writes the database of an install tree.
func (db *DB) MarshalStore() ([]byte, error) { return marshal(db.Version, db.Records) }

// MarshalIndex writes the index of a build cache. Equal records give equal bytes.
func (db *DB) MarshalIndex() ([]byte, error) {
	type indexRecord struct {
		Spec         json.RawMessage `json:"spec"`
		RefCount     int             `json:"ref_count"`
		InBuildcache bool            `json:"in_buildcache"`
	}
	records := make(map[string]indexRecord, len(db.Records))
	for hash, r := range db.Records {
		records[hash] = indexRecord{r.Spec, r.RefCount, r.InBuildcache}
	}
	return marshal(db.Version, records)
}

func marshal[R any](version int, records map[string]R) ([]byte, error) {
	var out file[R]
	out.Database.Version, out.Database.Installs = strconv.Itoa(version), records
	return json.Marshal(out)
}
