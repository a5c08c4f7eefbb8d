import pathlib

from spack_repo.builtin.build_systems.generic import Package

from spack.package import *


class CompilerWrapper(Package):
    """Adds the dependencies' paths to compiler commands. Never built: rcache does its work."""

    tags = ["runtime"]
    has_code = False

    version("1.0")

    def bin_dir(self):
        """During a build the prefix is the folder of links to rcache."""
        return pathlib.Path(self.prefix)
