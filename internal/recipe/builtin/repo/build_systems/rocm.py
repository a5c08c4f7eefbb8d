from spack.package import *


class ROCmPackage(PackageBase):
    """A mixin for packages that can use AMD GPUs."""

    amdgpu_targets = tuple(
        "gfx" + model
        for model in """
            701 801 802 803 900 900:xnack- 902 904 906 906:xnack- 908 908:xnack- 909
            90a 90a:xnack- 90a:xnack+ 90c 940 941 942 950 1010 1011 1012 1013
            1030 1031 1032 1033 1034 1035 1036 1100 1101 1102 1103 1150 1151 1200 1201
        """.split()
    )

    variant("rocm", default=False, description="Build for AMD GPUs")

    with when("+rocm"):
        variant(
            "amdgpu_target",
            values=any_combination_of(*amdgpu_targets),
            sticky=True,
            description="GPUs to compile for",
        )
        conflicts("amdgpu_target=none", msg="+rocm needs a GPU, such as amdgpu_target=gfx90a")
        depends_on("hip +rocm")
        depends_on("hsa-rocr-dev")
        depends_on("llvm-amdgpu", type="build")

    @staticmethod
    def hip_flags(amdgpu_target):
        return "--amdgpu-target=" + ",".join(amdgpu_target)

    def asan_on(self, env):
        """Compiles with ROCm's clang and its shared address sanitizer."""
        llvm = self.spec["llvm-amdgpu"].prefix
        for folder in find_libraries("libclang_rt.asan*", llvm, recursive=True).directories:
            env.prepend_path("LD_LIBRARY_PATH", folder)
        for compiler, flags, program in (("CC", "CFLAGS", "clang"), ("CXX", "CXXFLAGS", "clang++")):
            env.set(compiler, join_path(llvm.bin, program))
            env.set(flags, "-g -fsanitize=address -shared-libasan")
        env.set("LDFLAGS", "-g -fsanitize=address -fuse-ld=lld -Wl,--enable-new-dtags")
        env.set("ASAN_OPTIONS", "detect_leaks=0")
