from spack.package import *


class Pkgconf(Package):
    """Stands in for a package that is always external."""

    has_code = False

    provides("pkgconfig")
