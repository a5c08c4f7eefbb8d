from spack.package import *

from ._outline import OutlinePackage


class AspellDictPackage(OutlinePackage):
    """A dictionary for aspell."""

    build_system_class = "AspellDictPackage"

    extends("aspell")
