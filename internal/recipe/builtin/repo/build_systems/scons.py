from spack.package import *

from ._outline import OutlineBuilder


class SConsPackage(PackageBase):
    """A project with an SConstruct."""

    build_system("scons")
    build_system_class = "SConsPackage"
    default_buildsystem = "scons"

    with when("build_system=scons"):
        depends_on("scons", type="build")


@register_builder("scons")
class SConsBuilder(OutlineBuilder):
    pass
