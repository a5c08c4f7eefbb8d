from spack.package import *


class Bzip2(MakefilePackage):
    """The bzip2 library and program. elfutils reads compressed debug files with it."""

    url = "$SOURCES/bzip2_1.0.8.orig.tar.gz"

    license("bzip2-1.0.6")

    version("1.0.8", sha256="ab5a03176ee106d3f0fa90e381da478ddae405918153cca248e682cd0c4a2269")

    depends_on("c", type="build")

    def build(self, spec, prefix):
        make("-f", "Makefile-libbz2_so", f"CC={spack_cc}")

    def install(self, spec, prefix):
        library = f"libbz2.so.{self.version}"
        mkdirp(prefix.bin, prefix.include, prefix.lib)
        install("bzip2-shared", prefix.bin.bzip2)
        install("bzlib.h", prefix.include)
        install(library, prefix.lib)
        with working_dir(prefix.lib):
            for alias in ("libbz2.so", "libbz2.so.1.0"):
                symlink(library, alias)
