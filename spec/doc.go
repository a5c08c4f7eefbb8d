// Package spec holds Spack's language for naming software: versions, abstract
// specs that constrain a build, and the concrete graphs that describe one.
//
// A [Spec] is what people and recipes write, such as "hdf5@1.14: +mpi ^mpich".
// A [Node] is one fully decided package with its dependencies, identified by
// Spack's DAG hash. A [Lock] stores nodes as Spack's spack.lock does.
//
// Specs, versions and version lists are values to share: no function here
// changes one that it is given, and callers must not either.
package spec
