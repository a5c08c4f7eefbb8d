package buildcache

import (
	"time"

	"rcache/buildcache/archive"
	"rcache/buildcache/provenance"
	"rcache/buildcache/runenv"
	"rcache/spec"
)

// A Package is a built tree and what is known about it.
type Package struct {
	Dir string // where the tree is now

	// Node is the package. One with no hash has no recipe behind it, and is
	// named by its content.
	Node *spec.Node

	// Prefixes are the paths that the tree may name. If none is an OwnPrefix, Dir is.
	Prefixes []Prefix

	InputDigest string
	Inputs      []Input
	BuiltWith   []*Entry // the builds of its dependencies that it was built with
	RunEnv      runenv.Ops
	License     string
	Private     bool
	Description string
	InstallHook bool
	LicenseFile string
	BuildTime   time.Duration
	Origin      provenance.Origin

	// Record is the builder's own account of the build. It is stored as it is, and no install reads it.
	Record []byte
	// Downloads is the builder's statement of the inputs that the build fetched. It is kept in the same way.
	Downloads []byte

	// Externals are the libraries that a spliced package takes from externals. For any other they are looked for.
	Externals []ExternalLibrary

	// KeepStrings leaves the package's own prefix as it is where it lies in binary
	// data, so that it sets no limit to the length of the new one.
	KeepStrings bool

	// DigestContent gives the manifest its Content and Unmoved, for which the tree is read once more.
	DigestContent bool

	// Supersede gives the entry a higher revision than the one that it replaces.
	Supersede bool

	// Packed, if set, is told the archive's size once the work for the processor is done.
	Packed func(size int64)

	// sameAs is the entry of this very build in another format or cache, if there is one.
	sameAs *Manifest

	// from is the entry of another hash whose files the package has, if there is one.
	from *Manifest

	// lostPrivileges has, by path, what the files had in the archive from which Dir was filled.
	lostPrivileges map[string][]archive.Privilege
}

// Pushed is the outcome of a push.
type Pushed struct {
	*Entry

	// Leftovers are what the entry cannot carry: paths that will not be relocated, such as
	// those in compressed data, and special mode bits. The caller should show them.
	Leftovers []Finding

	// Fixed has each OwnPrefix that some file names. It lists the files, if
	// any, that hold it in binary data and so keep it from becoming longer.
	Fixed map[string][]string
}
