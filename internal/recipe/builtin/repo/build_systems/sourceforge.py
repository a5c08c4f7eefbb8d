from spack.package import *

from ._outline import on_mirrors


class SourceforgePackage(PackageBase):
    """A mixin for sources on SourceForge."""

    urls = on_mirrors(
        "sourceforge_mirror_path",
        "https://prdownloads.sourceforge.net/",
        "https://downloads.sourceforge.net/",
    )
