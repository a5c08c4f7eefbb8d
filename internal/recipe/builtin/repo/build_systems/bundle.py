from spack.package import *


class BundlePackage(PackageBase):
    """A name for a set of dependencies, with no source of its own."""

    build_system("bundle")
    build_system_class = "BundlePackage"
    default_buildsystem = "bundle"
    has_code = False


@register_builder("bundle")
class BundleBuilder(Builder):
    phases = ("install",)

    def install(self, pkg, spec, prefix):
        """A bundle's prefix may stay empty."""
