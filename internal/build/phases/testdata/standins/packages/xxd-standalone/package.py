from spack.package import *


class XxdStandalone(Package):
    """Stands in for a package that is always external."""

    has_code = False

    provides("xxd")
