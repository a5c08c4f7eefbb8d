from spack.package import *

from ._outline import on_mirrors


class GNUMirrorPackage(PackageBase):
    """A mixin for sources on GNU's mirrors."""

    urls = on_mirrors(
        "gnu_mirror_path",
        "https://ftpmirror.gnu.org/",
        "https://ftp.gnu.org/gnu/",
    )
