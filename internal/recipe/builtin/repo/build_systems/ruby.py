from spack.package import *

from ._outline import OutlineBuilder


class RubyPackage(PackageBase):
    """A Ruby gem."""

    build_system("ruby")
    build_system_class = "RubyPackage"
    default_buildsystem = "ruby"

    with when("build_system=ruby"):
        extends("ruby")


@register_builder("ruby")
class RubyBuilder(OutlineBuilder):
    pass
