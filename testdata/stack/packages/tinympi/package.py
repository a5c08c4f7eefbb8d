class Tinympi(Package):
    has_code = False
    version("3.0")
    provides("mpi")
    depends_on("c", type="build")

    def install(self, spec, prefix):
        mkdirp(prefix.bin)
        touch(prefix.bin.mpirun)
