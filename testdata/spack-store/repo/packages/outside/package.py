from spack.package import *


class Outside(Package):
    has_code = False
    version("3")
