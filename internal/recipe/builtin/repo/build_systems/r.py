from spack.package import *

from ._outline import OutlinePackage, derived

CRAN = "https://cloud.r-project.org"


class RPackage(OutlinePackage):
    """An R package from CRAN or Bioconductor."""

    build_system_class = "RPackage"

    extends("r")

    cran = bioc = None
    homepage = derived("cran", CRAN + "/package={0}")
    list_url = derived("cran", CRAN + "/src/contrib/Archive/{0}/")
    url = derived("cran", CRAN + "/src/contrib/{0}_0.0.0.tar.gz")
    git = derived("bioc", "https://git.bioconductor.org/packages/{0}")
