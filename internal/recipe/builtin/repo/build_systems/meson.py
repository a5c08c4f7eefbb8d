from spack.package import *

from ._targets import OutOfSourceBuilder


class MesonPackage(PackageBase):
    """A package with a meson.build."""

    build_system("meson")
    build_system_class = "MesonPackage"
    default_buildsystem = "meson"

    with when("build_system=meson"):
        variant(
            "buildtype",
            default="release",
            values=("plain", "debug", "debugoptimized", "release", "minsize"),
            description="Optimisation and debug level",
        )
        variant(
            "default_library",
            default="shared",
            values=("shared", "static"),
            multi=True,
            description="Kinds of library to make",
        )
        variant("strip", default=False, description="Strip what is installed")
        for tool in ("meson", "ninja", "pkgconfig"):
            depends_on(tool, type="build")


@register_builder("meson")
class MesonBuilder(OutOfSourceBuilder):
    phases = ("meson", "build", "install")
    package_methods = (*OutOfSourceBuilder.package_methods, "meson_args")
    package_attributes = (
        *OutOfSourceBuilder.package_attributes,
        "root_mesonlists_dir",
        "std_meson_args",
    )

    root_mesonlists_dir = "."

    _tool = "ninja"
    _verbose = ("-v",)

    @staticmethod
    def std_args(pkg):
        variants = pkg.spec.variants
        kinds = variants["default_library"].value
        options = {
            "prefix": pkg.prefix,
            "libdir": pkg.prefix.lib,
            "buildtype": variants["buildtype"].value,
            "strip": str(variants["strip"].value).lower(),
            "default_library": kinds[0] if len(kinds) == 1 else "both",
            "wrap_mode": "nodownload",
        }
        return [f"-D{name}={value}" for name, value in options.items()]

    @property
    def std_meson_args(self):
        return self.std_args(self.pkg)

    def meson_args(self):
        return []

    def meson(self, pkg, spec, prefix):
        source = join_path(self.stage.source_path, self.root_mesonlists_dir)
        pkg.module.meson(
            "setup", *self.std_meson_args, *self.meson_args(), self.build_directory, source
        )
