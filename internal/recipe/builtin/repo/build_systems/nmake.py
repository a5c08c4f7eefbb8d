from spack.package import *

from ._outline import OutlineBuilder


class NMakePackage(PackageBase):
    """A project for Microsoft's make."""

    build_system("nmake")
    build_system_class = "NMakePackage"
    default_buildsystem = "nmake"

    with when("build_system=nmake"):
        requires("platform=windows")


@register_builder("nmake")
class NMakeBuilder(OutlineBuilder):
    pass
