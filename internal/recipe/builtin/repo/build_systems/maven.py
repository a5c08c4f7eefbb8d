from spack.package import *

from ._outline import OutlineBuilder


class MavenPackage(PackageBase):
    """A Java project with a pom.xml."""

    build_system("maven")
    build_system_class = "MavenPackage"
    default_buildsystem = "maven"

    with when("build_system=maven"):
        depends_on("maven", type="build")
        depends_on("java", type=("build", "run"))


@register_builder("maven")
class MavenBuilder(OutlineBuilder):
    pass
