from spack.package import *

from ._outline import OutlinePackage

INTEL_MATH_LIBRARIES = ("intel-mkl", "intel-oneapi-mkl", "intel-parallel-studio")


class IntelOneApiPackage(OutlinePackage):
    """A component of Intel's oneAPI."""

    build_system_class = "IntelOneApiPackage"

    redistribute(source=False, binary=False)
    requires("platform=linux target=x86_64:")
    variant("envmods", default=True, description="Set the component's environment variables")

    @staticmethod
    def update_description(cls):
        return cls


class IntelOneApiLibraryPackage(IntelOneApiPackage):
    """A component that other packages link to."""


class IntelOneApiLibraryPackageWithSdk(IntelOneApiPackage):
    """A component that keeps its libraries under sdk."""
