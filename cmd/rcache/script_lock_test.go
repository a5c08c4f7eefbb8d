package main

import (
	"github.com/rogpeppe/go-internal/testscript"

	"rcache/spec"
)

func init() {
	scriptCommands["spack-lock"] = scriptCommand("FILE", makeSpackLock)
}

// makeSpackLock turns a lock into one such as Spack writes, whose hashes say nothing of rcache's inputs.
func makeSpackLock(ts *testscript.TestScript, args []string) {
	lock, err := spec.ParseLock([]byte(ts.ReadFile(args[0])))
	ts.Check(err)
	lock.PackageInputs = nil
	for _, n := range spec.PostOrder(spec.AllTypes, lock.Nodes()...) {
		n.PackageHash = "from-spack"
		n.Hash = ""
		spec.HashNodes(n)
	}
	data, err := lock.MarshalJSON()
	ts.Check(err)
	writeFile(ts, args[0], string(data))
}
