package splice

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"rcache/internal/disk"
)

// This file checks the paths in symbolic links and in the first lines of scripts.

// A pointer is a file that is of no use without another.
type pointer struct {
	file, target string
	relation     string // between the two, in words
}

// addInterpreters notes what runs a script. One that is too long for the kernel stands in the second line.
func (c *contents) addInterpreters(dir, name string) {
	file, err := os.Open(filepath.Join(dir, name))
	if err != nil {
		return
	}
	defer file.Close()
	head := make([]byte, 4096)
	size, _ := file.Read(head) // an empty file is no script
	for line := range strings.Lines(string(head[:size])) {
		command, isMarked := strings.CutPrefix(line, "#!")
		words := strings.Fields(command)
		if !isMarked || len(words) == 0 {
			return
		}
		c.pointers = append(c.pointers, pointer{name, words[0], "is run by"})
	}
}

// mayHave reports whether a path is in the package, or lies below a link that may lead to it.
func (c *contents) mayHave(name string) bool {
	if c.prefix != "" {
		return disk.Resolves(filepath.Join(c.prefix, name))
	}
	name = path.Clean(name)
	if _, exists := c.types[name]; exists {
		return true
	}
	for ; name != "."; name = path.Dir(name) {
		if c.types[name] == fs.ModeSymlink {
			return true
		}
	}
	return false
}

// checkPointers refuses a replacement that lacks a file to which the package points.
func (c *check) checkPointers(l *loader, files *contents) {
	for _, p := range files.pointers {
		prefix, below := files.locate(p.target)
		if prefix.Path == "" {
			continue
		}
		node := l.nodeAt(prefix)
		for _, change := range c.changes {
			isReplaced := node != nil && change.now != nil && change.now.Hash == node.Hash
			wasThere := change.was == nil || change.was.mayHave(below)
			if isReplaced && wasThere && !change.is.mayHave(below) {
				c.refuse("%s %s %s, which %s lacks", p.file, p.relation, below, describe(change.now))
			}
		}
	}
}
