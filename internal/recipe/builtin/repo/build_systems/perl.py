from spack.package import *

from ._outline import OutlineBuilder


class PerlPackage(PackageBase):
    """A Perl distribution."""

    build_system("perl")
    build_system_class = "PerlPackage"
    default_buildsystem = "perl"

    with when("build_system=perl"):
        extends("perl")
        depends_on("gmake", type="build")


@register_builder("perl")
class PerlBuilder(OutlineBuilder):
    pass
