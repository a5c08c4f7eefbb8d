from spack.package import *


class Maker(Package):
    has_code = False
    version("1")

    def install(self, spec, prefix):
        touch(prefix.stamp)
