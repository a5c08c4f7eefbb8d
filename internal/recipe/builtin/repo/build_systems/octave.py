from spack.package import *

from ._outline import OutlineBuilder


class OctavePackage(PackageBase):
    """An add-on for GNU Octave."""

    build_system("octave")
    build_system_class = "OctavePackage"
    default_buildsystem = "octave"

    with when("build_system=octave"):
        extends("octave")


@register_builder("octave")
class OctaveBuilder(OutlineBuilder):
    pass
