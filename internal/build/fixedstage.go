package build

import (
	"path/filepath"

	"rcache/internal/build/sandbox"
	"rcache/internal/build/stage"
	"rcache/spec"
)

// fixStage returns the path at which a node's build is to see its stage, which has no user, home or
// hash in it. The stage stays within reach at stageDir. Call undo when the build has ended.
func (b *Builder) fixStage(node *spec.Node, stageDir string) (seenAs string, undo func(), err error) {
	usual := stage.FixedPath(sandbox.TempFolder, node)
	if b.sandbox().HasAliases() {
		return usual, func() {}, stage.NoteFixedPath(stageDir, usual)
	}
	// A rename cannot leave the file system that was chosen for stages.
	moved, err := stage.Move(stageDir, filepath.Dir(filepath.Dir(stageDir)), node)
	if err != nil {
		return "", nil, err
	}
	unlink := stage.Link(usual, moved)
	return moved, func() {
		unlink()
		_ = stage.MoveBack(stageDir) // if it stays away, the link still leads to it
	}, nil
}
