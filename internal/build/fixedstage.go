package build

import (
	"path/filepath"

	"rcache/internal/build/sandbox"
	"rcache/internal/build/stage"
	"rcache/spec"
)

// fixStage returns the path at which a node's build is to see its stage, which has no user, home or
// hash in it. The stage stays within reach at stageDir. Call [stage.MoveBack] when the build has ended.
func (b *Builder) fixStage(node *spec.Node, stageDir string) (string, error) {
	if !b.sandbox().HasAliases() {
		// A rename cannot leave the file system that was chosen for stages.
		return stage.Move(stageDir, filepath.Dir(filepath.Dir(stageDir)), node)
	}
	fixed := stage.FixedPath(sandbox.TempFolder, node)
	return fixed, stage.NoteFixedPath(stageDir, fixed)
}
