from spack.package import *

from ._outline import OutlineBuilder


class SIPPackage(PackageBase):
    """Python bindings that SIP generates."""

    build_system("sip")
    build_system_class = "SIPPackage"
    default_buildsystem = "sip"

    with when("build_system=sip"):
        extends("python", type=("build", "link", "run"))
        depends_on("py-sip", type="build")


@register_builder("sip")
class SIPBuilder(OutlineBuilder):
    pass
