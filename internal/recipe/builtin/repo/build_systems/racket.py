from spack.package import *

from ._outline import OutlineBuilder


class RacketPackage(PackageBase):
    """A Racket collection."""

    build_system("racket")
    build_system_class = "RacketPackage"
    default_buildsystem = "racket"

    with when("build_system=racket"):
        extends("racket")


@register_builder("racket")
class RacketBuilder(OutlineBuilder):
    pass
