from spack.package import *


class HsaRocrDev(CMakePackage):
    """ROCR-Runtime, which provides libhsa-runtime64."""

    url = "$SOURCES/rocr-runtime_6.1.2.orig.tar.gz"

    license("NCSA")

    version("6.1.2", sha256="6eb7a02e5f1e5e3499206b9e74c9ccdd644abaafa2609dea0993124637617866")

    variant("image", default=False, description="Support images; needs the ROCm device libraries")

    with default_args(type="build"):
        depends_on("c")
        depends_on("cxx")
        depends_on("pkgconf")
        depends_on("llvm-amdgpu")  # assembles the trap handlers
        depends_on("xxd")
    depends_on("elf", type="link")
    depends_on("hsakmt-roct@6.1")
    depends_on("libdrm")
    depends_on("numactl")

    root_cmakelists_dir = "src"

    def cmake_args(self):
        return [
            self.define("CMAKE_INSTALL_LIBDIR", "lib"),
            self.define("LIBELF_INCLUDE_DIRS", self.spec["elf"].prefix.include),
            self.define_from_variant("IMAGE_SUPPORT", "image"),
        ]
