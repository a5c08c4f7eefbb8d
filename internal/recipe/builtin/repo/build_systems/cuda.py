from spack.package import *

# The compute capabilities that each range of CUDA releases compiles for.
CAPABILITIES = {
    ":6.0": "10",
    ":6.5": "11 12 13",
    ":8.0": "20 21",
    "5.0:10.2": "30 32",
    "5.0:11.8": "35 37",
    "6.5:12": "50 52 53",
    "8.0:12": "60 61 62",
    "9.0:12": "70 72",
    "10.0:": "75",
    "11.0:": "80",
    "11.1:": "86",
    "11.4:": "87",
    "11.8:": "89",
    "12.0:": "90 90a",
    "12.8:": "100 100a 120 120a",
    "12.8:12": "101 101a",
    "12.9:": "100f 103 103a 103f 120f 121 121a 121f",
    "13.0:": "110 110a 110f",
}


class CudaPackage(PackageBase):
    """A mixin for packages that can use NVIDIA GPUs."""

    cuda_arch_values = tuple(" ".join(CAPABILITIES.values()).split())

    variant("cuda", default=False, description="Build for NVIDIA GPUs")

    with when("+cuda"):
        variant(
            "cuda_arch",
            values=any_combination_of(*cuda_arch_values),
            sticky=True,
            description="Compute capabilities to compile for",
        )
        depends_on("cuda")
        for releases, capabilities in CAPABILITIES.items():
            for capability in capabilities.split():
                depends_on(f"cuda@{releases}", when=f"cuda_arch={capability}")

    @staticmethod
    def cuda_flags(arch_list):
        """For each capability, the nvcc options for its machine code and its PTX."""
        return [
            " ".join(f"--generate-code arch=compute_{a},code={kind}_{a}" for kind in ("sm", "compute"))
            for a in arch_list
        ]

    @staticmethod
    def compute_capabilities(arch_list):
        """Spells "90a" as "9.0a"."""
        splits = ((arch, len(arch.rstrip("af")) - 1) for arch in arch_list)
        return [f"{arch[:minor]}.{arch[minor:]}" for arch, minor in splits]
