from spack.package import *


class Elfutils(Package):
    """Stands in for a package that is always external."""

    has_code = False

    provides("elf")
