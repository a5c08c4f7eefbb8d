package view

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"rcache/internal/disk"
	"rcache/spec"
)

// Python follows the links to its program, and looks for modules from there. So it would miss those that the view
// has of other packages, unless the view is a virtual environment.

const venvFile = "pyvenv.cfg"

// hasPython reports whether a member is an interpreter, or a virtual environment over one.
func hasPython(member Member) bool {
	return disk.Exists(filepath.Join(member.Prefix, "bin", "python3"))
}

// servePython makes each folder of a view of links that has an interpreter into a virtual environment.
func (g *merger) servePython() error {
	for _, member := range g.members {
		program := g.byPlace[filepath.Join(member.Folder, "bin", "python3")]
		if program == nil || program.member != member {
			continue
		}
		g.addVenvFile(member)
		// A script's first line names the interpreter in its prefix, or the one that a virtual environment is over.
		isItsPython := func(other *Member) bool {
			isOther := func(node *spec.Node) bool { return node.Hash == other.Node.Hash }
			isBelow := slices.ContainsFunc(member.Node.Direct(spec.AllTypes), isOther)
			return other == member || isBelow && other.Folder == member.Folder && hasPython(*other)
		}
		pythons := slices.DeleteFunc(slices.Clone(g.members), func(other *Member) bool { return !isItsPython(other) })
		bin := filepath.Dir(program.place)
		isItsScript := func(e *entry) bool { return filepath.Dir(e.place) == bin && isScript(e.source) }
		if err := g.rewriteFiles(pythons, isItsScript); err != nil {
			return err
		}
	}
	return nil
}

func (g *merger) addVenvFile(python *Member) {
	place := filepath.Join(python.Folder, venvFile)
	if g.byPlace[place] != nil {
		return
	}
	write := func(_ context.Context, target *os.File) error {
		_, err := fmt.Fprintf(target, "home = %s/bin\ninclude-system-site-packages = false\n", g.seen(python.Prefix))
		return err
	}
	g.add(&entry{place: place, kind: madeKind, source: python.Prefix, member: python, rewrite: write})
}

func isScript(path string) bool {
	if !isPlainFile(path) {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	var start [2]byte
	_, err = file.Read(start[:])
	return err == nil && string(start[:]) == "#!"
}
