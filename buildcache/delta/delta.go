// Package delta describes a package by its differences from another, the base, which the receiver has.
//
// Neither a delta nor its base needs any trust: what they give is checked against the member
// table of the new package. A delta holds bytes of the new package only, never of the base.
// Memory does not grow with the size of files. docs/format.md specifies what is stored.
package delta

import (
	"crypto/sha256"
	"errors"

	"rcache/buildcache/archive"
	"rcache/relocate"
)

// ErrNoGain reports that a delta would not be worth its cost.
var ErrNoGain = errors.New("the two have too little in common")

var errMalformed = errors.New("the delta is damaged, or was made for another base")

// A Package is one side of a delta. [Open] and [Patch.Blob] need only its Blobs.
type Package struct {
	Table    *archive.Table
	Files    archive.Files
	Plan     map[int]*relocate.File // by member number
	Prefixes []Prefix               // those that the plan's sites refer to
	Blobs    map[string][]byte      // decoded, by role
}

// A Prefix is a path that a package's files name. Those of one role and name correspond in two packages.
type Prefix struct {
	Role, Name, Path string
}

// Close releases the package's files.
func (p *Package) Close() error {
	if p.Files == nil {
		return nil
	}
	return p.Files.Close()
}

// A content identifies the bytes of a file.
type content struct {
	size   int64
	digest [sha256.Size]byte
}

func contentOf(m *archive.Member) content { return content{m.Size, m.SHA256} }

// keptFiles gives, for each member of target whose content the base has, the first
// member that has it there and is not shunned. A delta says nothing of those files.
func keptFiles(base, target *archive.Table, shunned []int) map[int]int {
	isShunned := make(map[int]bool, len(shunned))
	for _, number := range shunned {
		isShunned[number] = true
	}
	inBase := make(map[content]int, len(base.Members))
	for i, m := range base.Members {
		if m.Size > 0 && !isShunned[i+1] && inBase[contentOf(m)] == 0 {
			inBase[contentOf(m)] = i + 1
		}
	}
	kept := map[int]int{}
	for i, m := range target.Members {
		if number := inBase[contentOf(m)]; number != 0 {
			kept[i+1] = number
		}
	}
	return kept
}

// The kinds of record in a delta's body, which has one for each frame of the new archive.
const (
	keptRecord    = 0 // the base has all of the frame's files
	storedRecord  = 1 // the frame follows as it is stored
	segmentRecord = 2
)
