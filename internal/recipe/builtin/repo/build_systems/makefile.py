from spack.package import *

from ._targets import TargetBuilder


class MakefilePackage(PackageBase):
    """A package with a hand-written Makefile."""

    build_system("makefile")
    build_system_class = "MakefilePackage"
    default_buildsystem = "makefile"

    depends_on("gmake", type="build", when="build_system=makefile")


@register_builder("makefile")
class MakefileBuilder(TargetBuilder):
    phases = ("edit", "build", "install")

    @property
    def build_directory(self):
        return self.stage.source_path

    def edit(self, pkg, spec, prefix):
        """Recipes adapt the Makefile here."""
