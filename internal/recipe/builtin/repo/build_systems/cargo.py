from spack.package import *

from ._outline import OutlineBuilder


class CargoPackage(PackageBase):
    """A Rust crate."""

    build_system("cargo")
    build_system_class = "CargoPackage"
    default_buildsystem = "cargo"

    with when("build_system=cargo"):
        depends_on("rust", type="build")


@register_builder("cargo")
class CargoBuilder(OutlineBuilder):
    pass
