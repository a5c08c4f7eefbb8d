package replay

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"rcache/buildcache/runenv"
	"rcache/internal/disk"
)

// A stamp tells whether files outside a build are as they were, on this machine or on another.

// largestRead is the size up to which a file counts by its content. A larger one counts by its size, time and head.
const largestRead = 256 << 10

// headSize reaches the build id of a program. Some package managers give every file one fixed time.
const headSize = 8 << 10

type stamper struct {
	hash hash.Hash
	// largestRead is 0 for the system's own folders. A package manager gives each release of a file its own time.
	largestRead int64
	visited     map[string]bool // the folders that links have led to
}

func newStamper(largestRead int64) *stamper {
	return &stamper{hash: sha256.New(), largestRead: largestRead, visited: map[string]bool{}}
}

func (s *stamper) sum() string { return digestOf(string(s.hash.Sum(nil))) }

func (s *stamper) addFile(name, path string, info fs.FileInfo) {
	fmt.Fprintf(s.hash, "%q %v %d %t\n", name, info.Mode().Type(), info.Size(), info.Mode()&0o100 != 0)
	if !info.Mode().IsRegular() {
		return
	}
	isSmall := info.Size() <= s.largestRead
	if isSmall && s.addContent(path, info.Size()) == nil {
		return
	}
	fmt.Fprintln(s.hash, info.ModTime().UnixNano())
	if !isSmall && s.largestRead > 0 {
		_ = s.addContent(path, headSize) // what cannot be read counts by its time alone
	}
}

func (s *stamper) addContent(path string, size int64) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.CopyN(s.hash, file, size)
	return err
}

// add stamps what a path leads to under a name, with all that is below it. What cannot be read counts as absent.
func (s *stamper) add(name, path string) {
	info, err := os.Stat(path)
	if err != nil {
		return
	}
	if !info.IsDir() {
		s.addFile(name, path, info)
		return
	}
	fmt.Fprintf(s.hash, "%q\n", name)
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		below := filepath.Join(path, entry.Name())
		// Python writes bytecode as it runs.
		if entry.Name() != "__pycache__" && (entry.Type() != fs.ModeSymlink || s.isNew(below)) {
			s.add(name+"/"+entry.Name(), below)
		}
	}
}

// isNew reports whether a link leads to a file, or to a folder that is neither above it nor seen before.
func (s *stamper) isNew(link string) bool {
	target, _ := os.Readlink(link)
	_, _ = io.WriteString(s.hash, target)
	if info, err := os.Stat(link); err != nil || !info.IsDir() {
		return err == nil
	}
	folder, err := filepath.EvalSymlinks(link)
	isNew := err == nil && !s.visited[folder] && !isBelow(link, folder)
	s.visited[folder] = true
	return isNew
}

// stampTree stamps a file, or a folder with all that is below it.
func stampTree(path string) string {
	s := newStamper(largestRead)
	s.add("", path)
	return s.sum()
}

// stampFile returns "" unless a path leads to a regular file.
func stampFile(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	return stampTree(path)
}

// stampPrefix stamps the prefix of an external. Of the system's, which holds
// far more, it takes the headers and whatever a link could name.
func stampPrefix(prefix string) string {
	if !runenv.IsSystemPath(prefix) {
		return stampTree(prefix)
	}
	s := newStamper(0)
	patterns := []string{"include", "local/include"}
	for _, folder := range []string{"lib", "lib64", "lib/*-linux-*", "local/lib", "local/lib64"} {
		patterns = append(patterns, folder+"/*.so", folder+"/*.[ao]", folder+"/pkgconfig", folder+"/cmake")
	}
	s.addMatches(prefix, patterns)
	return s.sum()
}

// stampShare stamps what a package has under its own name in the system's prefix, such as lib/gcc.
func stampShare(prefix, name string) string {
	s := newStamper(0)
	var patterns []string
	for _, folder := range []string{"bin", "lib", "lib64", "lib/*-linux-*", "libexec", "share"} {
		patterns = append(patterns, folder+"/"+name, folder+"/"+name+"[-0-9]*")
	}
	s.addMatches(prefix, patterns)
	return s.sum()
}

func (s *stamper) addMatches(prefix string, patterns []string) {
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(filepath.Join(prefix, pattern)) // a malformed one matches nothing
		for _, match := range matches {
			s.add(match, match)
		}
	}
}

// commonTools are the programs that builds run without declaring them.
const commonTools = `ar as awk bash bison c++ cc cmake cp cpp flex g++ gcc gfortran grep gzip install ld ld.bfd ld.gold
	ld.lld m4 make makeinfo msgfmt ninja nm objcopy patch perl pkg-config python python3 ranlib sed sh sort strip tar`

// stampTools stamps each of commonTools where a PATH has it first. Other programs and folders there count for nothing.
func stampTools(path string) string {
	s := newStamper(largestRead)
	folders := filepath.SplitList(path)
	for tool := range strings.FieldsSeq(commonTools) {
		hasTool := func(folder string) bool { return disk.Resolves(filepath.Join(folder, tool)) }
		if i := slices.IndexFunc(folders, hasTool); i >= 0 {
			fmt.Fprintln(s.hash, tool, stampFile(filepath.Join(folders[i], tool)))
		}
	}
	return s.sum()
}
