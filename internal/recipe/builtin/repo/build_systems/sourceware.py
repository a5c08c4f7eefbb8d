from spack.package import *

from ._outline import on_mirrors


class SourcewarePackage(PackageBase):
    """A mixin for sources on Sourceware."""

    urls = on_mirrors(
        "sourceware_mirror_path",
        "https://sourceware.org/pub/",
        "https://mirrors.kernel.org/sourceware/",
    )
