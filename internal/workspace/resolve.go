package workspace

import (
	"context"
	"errors"

	"rcache/internal/inputs"
	"rcache/spec"
)

// ResolveOptions adjust one resolution. The zero value suits a build.
type ResolveOptions struct {
	// Target replaces this machine's as the default target.
	Target string
	// AssumeCompiler supposes a recent GCC if no compiler is configured or found.
	AssumeCompiler bool
	// ReadOnly leaves the lock of an environment unwritten.
	ReadOnly bool
}

// A Plan is hashed graphs, and what today's recipes would build them from.
type Plan struct {
	spec.Lock
	// Inputs holds the labelled inputs of every node. Their Digest is the node's
	// input digest, which is its PackageHash unless the node comes from a lock.
	Inputs map[*spec.Node]inputs.List
}

// Resolve turns the specs on a command line, or without any the environment, into a Plan.
func (w *Workspace) Resolve(ctx context.Context, args []string, o ResolveOptions) (*Plan, error) {
	return nil, errors.New("cannot resolve yet")
}

// Lock reads the lock of the environment, and touches no recipe. It returns nil
// without an environment or a lock.
func (w *Workspace) Lock() (*spec.Lock, error) {
	return nil, errors.New("cannot read locks yet")
}
