import os

from spack_repo.builtin.build_systems.generic import Package

from spack.package import *

SONAMES = """
    libatomic.so.1 libgcc_s.so.1 libgfortran.so.3 libgfortran.so.4 libgfortran.so.5
    libgomp.so.1 libitm.so.1 libquadmath.so.0 libssp.so.0 libstdc++.so.6
""".split()


class GccRuntime(Package):
    """The shared libraries that programs from GCC load, so that they run where GCC is absent.

    It has the version of the compiler that it is copied from.
    """

    homepage = "https://gcc.gnu.org"
    tags = ["runtime"]
    has_code = False

    license("GPL-3.0-or-later WITH GCC-exception-3.1")

    provides("fortran-rt", "libgfortran")
    for abi, releases in ((3, ":6"), (4, "7"), (5, "8:")):
        provides(f"libgfortran@{abi}", when=f"@{releases}")

    depends_on("gcc", type="build")
    depends_on("libc", type="link", when="platform=linux")

    # Compilers link to these unasked; dependents need only the RPATH.
    libs = LibraryList([])
    headers = HeaderList([])

    def install(self, spec, prefix):
        gcc = self["gcc"]
        driver = Executable(gcc.cc or gcc.cxx or gcc.fortran)
        mkdirp(prefix.lib)
        for soname in SONAMES:
            # The driver prints the bare name of a file that it does not have.
            path = driver(f"-print-file-name={soname}", output=str).strip()
            if os.path.isabs(path):
                install(path, prefix.lib)
