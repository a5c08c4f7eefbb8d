from spack.package import *

from ._outline import on_mirrors


class XorgPackage(PackageBase):
    """A mixin for sources on X.Org's mirrors."""

    urls = on_mirrors(
        "xorg_mirror_path",
        "https://www.x.org/archive/individual/",
        "https://mirrors.ircam.fr/pub/x.org/individual/",
    )
