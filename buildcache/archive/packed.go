package archive

import (
	"sync"

	"golang.org/x/sys/unix"

	"rcache/relocate"
)

// Packed is what Pack learnt about a tree. Maps are keyed by member number.
type Packed struct {
	Table      *Table
	Plan       map[int]*relocate.File
	Linkages   map[int]*relocate.Linkage
	Compressed map[int]relocate.Compressed
	Privileges map[int][]Privilege
	Bytecode   map[int]Bytecode
}

// A Privilege is a property of a file that an archive does not carry. It depends on who owns the
// file, and whoever installs a package should not lend their rights to it unasked.
type Privilege string

// The privileges.
const (
	SetUID       Privilege = "the setuid bit"
	SetGID       Privilege = "the setgid bit"
	Sticky       Privilege = "the sticky bit"
	Capabilities Privilege = "file capabilities"
)

// privilegesOf takes the mode of a file and of its folder, as stat(2) gives them.
func privilegesOf(mode, folderMode uint32) (privileges []Privilege) {
	if mode&unix.S_ISUID != 0 {
		privileges = append(privileges, SetUID)
	}
	// A folder inherits this bit, so there it tells of the tree's site and not of the package.
	inherited := mode&unix.S_IFMT == unix.S_IFDIR && folderMode&unix.S_ISGID != 0
	if mode&unix.S_ISGID != 0 && !inherited {
		privileges = append(privileges, SetGID)
	}
	if mode&unix.S_ISVTX != 0 {
		privileges = append(privileges, Sticky)
	}
	return privileges
}

// A recorder fills a Packed in from several goroutines.
type recorder struct {
	mu     sync.Mutex
	packed Packed
}

func newRecorder(table *Table) *recorder {
	return &recorder{packed: Packed{
		Table:      table,
		Plan:       map[int]*relocate.File{},
		Linkages:   map[int]*relocate.Linkage{},
		Compressed: map[int]relocate.Compressed{},
		Privileges: map[int][]Privilege{},
		Bytecode:   map[int]Bytecode{},
	}}
}

// findings are what was learnt about one member.
type findings struct {
	file       *relocate.File
	linkage    *relocate.Linkage
	compressed relocate.Compressed
	bytecode   []byte // the header
}

// finishScan ends the scan of a file that is being packed, and is still open.
func finishScan(s *source) findings {
	var found findings
	found.compressed = s.scan.SearchCompressed()
	found.file, found.linkage = s.scan.Finish()
	if isBytecodeName(s.Name) {
		found.bytecode = readBytecodeHeader(s.file)
	}
	if s.Mode&0o111 != 0 && s.file.hasCapabilities() {
		s.privileges = append(s.privileges, Capabilities)
	}
	return found
}

// scanTarget describes a member that has no content.
func scanTarget(s *source, scanner *relocate.Scanner) findings {
	return findings{file: scanner.Text(s.Target, relocate.Link)}
}

func (r *recorder) record(s *source, found findings) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if found.file != nil {
		r.packed.Plan[s.number] = found.file
	}
	if found.linkage != nil {
		r.packed.Linkages[s.number] = found.linkage
	}
	if found.compressed.Prefixes != nil || found.compressed.Partial {
		r.packed.Compressed[s.number] = found.compressed
	}
	if found.bytecode != nil {
		r.packed.Bytecode[s.number] = Bytecode{Header: found.bytecode}
	}
	if s.privileges != nil {
		r.packed.Privileges[s.number] = s.privileges
	}
}
