class Solver(Package):
    has_code = False
    version("1.0")
    depends_on("c", type="build")
    depends_on("mpi")
    depends_on("base")

    def install(self, spec, prefix):
        mkdirp(prefix.bin)
        with open(prefix.bin.solve, "w") as f:
            f.write("#!/bin/sh\nexec %s\n" % spec["mpi"].prefix.bin.mpirun)
        set_executable(prefix.bin.solve)
