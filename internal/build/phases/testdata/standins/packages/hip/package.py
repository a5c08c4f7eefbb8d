from spack.package import *


class Hip(Package):
    """Stands in for a package that is always external."""

    has_code = False

    variant("rocm", default=True, description="For AMD GPUs")

    def setup_dependent_package(self, module, dependent_spec):
        self.spec.hipcc = self.prefix.bin.hipcc
