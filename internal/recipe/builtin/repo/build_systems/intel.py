from spack.package import *


class IntelPackage(Package):
    """One of Intel's products from before oneAPI."""

    build_system_class = "IntelPackage"

    auto_dispatch_options = tuple(
        "SSE2 SSE3 SSSE3 SSE4.1 SSE4.2 AVX CORE-AVX-I CORE-AVX2 CORE-AVX512 MIC-AVX512 COMMON-AVX512".split()
    )

    @run_before("install")
    def prepare(self):
        raise InstallError(f"rcache cannot run the installer of {self.name}; declare it as an external")
