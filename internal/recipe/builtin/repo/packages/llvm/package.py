from spack_repo.builtin.build_systems.compiler import CompilerPackage
from spack_repo.builtin.build_systems.generic import Package

from spack.package import *


class Llvm(Package, CompilerPackage):
    """The LLVM compilers, as the system has them. This recipe cannot build them."""

    homepage = "https://llvm.org"
    has_code = False

    variant("clang", default=True, description="Has the C and C++ compiler")
    variant("flang", default=False, description="Has the Fortran compiler")

    provides("c", "cxx", when="+clang")
    provides("fortran", when="+flang")

    compiler_wrapper_link_paths = {
        "c": "clang/clang",
        "cxx": "clang/clang++",
        "fortran": "clang/flang",
    }

    def archspec_name(self):
        return "clang"
