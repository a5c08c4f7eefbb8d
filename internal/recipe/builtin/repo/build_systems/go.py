from spack.package import *

from ._outline import OutlineBuilder


class GoPackage(PackageBase):
    """A Go module."""

    build_system("go")
    build_system_class = "GoPackage"
    default_buildsystem = "go"

    with when("build_system=go"):
        depends_on("go", type="build")


@register_builder("go")
class GoBuilder(OutlineBuilder):
    pass
