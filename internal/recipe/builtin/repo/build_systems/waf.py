from spack.package import *

from ._outline import OutlineBuilder


class WafPackage(PackageBase):
    """A project with a wscript."""

    build_system("waf")
    build_system_class = "WafPackage"
    default_buildsystem = "waf"

    with when("build_system=waf"):
        depends_on("python", type="build")


@register_builder("waf")
class WafBuilder(OutlineBuilder):
    pass
