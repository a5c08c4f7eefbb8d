from spack.package import *


class Elfutils(AutotoolsPackage):
    """libelf, libdw and the eu- tools."""

    url = "$SOURCES/elfutils_0.188.orig.tar.bz2"

    license("LGPL-3.0-or-later OR GPL-2.0-or-later")

    version("0.188", sha256="fb8b0e8d0802005b9a309c60c1d8de32dd2951b56f0c3a3cb56d21ce01595dff")

    variant("nls", default=False, description="Translate messages")

    provides("elf")

    with default_args(type="build"):
        depends_on("c")
        depends_on("cxx")
        depends_on("m4")
        depends_on("pkgconf")
    with default_args(type="link"):
        depends_on("bzip2")
        depends_on("xz")
        depends_on("zlib")
        depends_on("zstd")

    def configure_args(self):
        return [
            *self.enable_or_disable("nls"),
            "--disable-debuginfod",
            "--disable-libdebuginfod",
            "--program-prefix=eu-",
            "--with-bzlib",
            # The build time counts for more here than the tools' speed.
            "CFLAGS=-O1",
        ]
