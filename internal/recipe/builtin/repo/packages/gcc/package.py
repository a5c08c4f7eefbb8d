from spack_repo.builtin.build_systems.compiler import CompilerPackage
from spack_repo.builtin.build_systems.generic import Package

from spack.package import *


class Gcc(Package, CompilerPackage):
    """The GNU compilers, as the system has them. This recipe cannot build them."""

    homepage = "https://gcc.gnu.org"
    has_code = False

    variant(
        "languages",
        default="c,c++,fortran",
        values="ada brig c c++ d fortran go java jit lto objc obj-c++".split(),
        multi=True,
        description="The languages that it compiles",
    )

    provides("c", when="languages=c")
    provides("cxx", when="languages=c++")
    provides("fortran", when="languages=fortran")

    compiler_wrapper_link_paths = {"c": "gcc/gcc", "cxx": "gcc/g++", "fortran": "gcc/gfortran"}

    @classmethod
    def runtime_constraints(cls, *, spec, pkg):
        """What this compiler builds needs its run-time libraries, or newer ones."""
        compiler = f"gcc@{spec.versions}"
        pkg("gcc-runtime").requires(f"@{spec.versions}", when=f"%[deptypes=build] {compiler}")
        pkg("*").propagate(f"gcc@:{spec.version}", when=f"%[deptypes=build] {compiler}")
        # libgfortran changed its ABI after GCC 6, and again after GCC 7.
        newest = {"fortran": "6" if spec.satisfies("@:6") else "7" if spec.satisfies("@7") else ""}
        for language in cls.compiler_wrapper_link_paths:
            pkg("*").depends_on(
                f"gcc-runtime@{spec.version}:{newest.get(language, '')}",
                type="link",
                when=f"%[deptypes=build virtuals={language}] {compiler}",
                description=f"{language} code from {compiler} loads its run-time libraries",
            )
