from spack.package import *

from ._outline import OutlineBuilder


class QMakePackage(PackageBase):
    """A Qt project."""

    build_system("qmake")
    build_system_class = "QMakePackage"
    default_buildsystem = "qmake"

    with when("build_system=qmake"):
        depends_on("qmake", type="build")


@register_builder("qmake")
class QMakeBuilder(OutlineBuilder):
    pass
