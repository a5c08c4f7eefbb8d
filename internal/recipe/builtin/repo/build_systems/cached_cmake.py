from spack.package import *

from ._outline import refuse
from .cmake import CMakeBuilder, CMakePackage


class CachedCMakeBuilder(CMakeBuilder):
    @run_before("cmake")
    def prepare(self):
        refuse(self.pkg)


class CachedCMakePackage(CMakePackage):
    """A CMake package that is configured through an initial cache file."""

    build_system_class = "CachedCMakePackage"

    @run_before("cmake")
    def prepare(self):
        refuse(self)
