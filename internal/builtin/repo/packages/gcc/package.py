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
