from spack.package import *


class Numactl(AutotoolsPackage):
    """libnuma and its tools. The tarball has no configure script."""

    url = "$SOURCES/numactl_2.0.16.orig.tar.gz"

    license("LGPL-2.1-only AND GPL-2.0-only")

    version("2.0.16", sha256="a35c3bdb3efab5c65927e0de5703227760b1101f5e27ab741d8f32b3d5f0a44c")

    depends_on("c", type="build")
    for tool in ("autoconf", "automake", "libtool", "m4"):
        depends_on(tool, type="build")

    def configure_args(self):
        return ["--disable-static"]
