from spack_repo.builtin.build_systems.generic import Package

from spack.package import *


class CompilerWrapper(Package):
    """Adds the dependencies' paths to compiler commands. Never built: rcache does its work."""

    tags = ["runtime"]
    has_code = False

    version("1.0")
