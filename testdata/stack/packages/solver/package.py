class Solver(Package):
    has_code = False
    version("1.0")
    depends_on("c", type="build")
    depends_on("mpi")
    depends_on("base")

    def install(self, spec, prefix):
        mkdirp(prefix.bin)
        touch(prefix.bin.solve)
