from spack.package import *

from ._outline import OutlineBuilder


class MSBuildPackage(PackageBase):
    """A Visual Studio project."""

    build_system("msbuild")
    build_system_class = "MSBuildPackage"
    default_buildsystem = "msbuild"

    with when("build_system=msbuild"):
        requires("platform=windows")


@register_builder("msbuild")
class MSBuildBuilder(OutlineBuilder):
    pass
