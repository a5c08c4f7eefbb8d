from spack.package import *


class Rocminfo(CMakePackage):
    """Reports the HSA agents of a machine."""

    url = "$SOURCES/rocminfo_6.1.2.orig.tar.gz"

    license("NCSA")

    version("6.1.2", sha256="882ebe3db60b6290a81a98e0bac9b8923fbf83966f1706fd24484700b8213bcc")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("hsa-rocr-dev@6.1")

    patch("install-readme.patch")
