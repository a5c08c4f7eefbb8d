import os

from spack.package import *

from ._targets import OutOfSourceBuilder

GENERATORS = {"make": "Unix Makefiles", "ninja": "Ninja"}


def generator(*names, default=None):
    """Directive: the generators that a package can be built with."""
    variant(
        "generator",
        default=default or names[0],
        values=names,
        when="build_system=cmake",
        description="The tool that CMake writes build files for",
    )


def define(cmake_var, value):
    """The -D option for a boolean, a list or anything that has a string form."""
    if value is True or value is False:
        return f"-D{cmake_var}:BOOL={'ON' if value else 'OFF'}"
    items = value if isinstance(value, (list, tuple, FileList)) else [value]
    return f"-D{cmake_var}:STRING={';'.join(map(str, items))}"


def define_from_variant(pkg, cmake_var, variant=None):
    """The -D option for a variant's value; empty where a conditional variant is absent."""
    name = variant or cmake_var.lower()
    if name in pkg.spec.variants:
        return define(cmake_var, pkg.spec.variants[name].value)
    if pkg.has_variant(name):
        return ""
    raise KeyError(f"{pkg.name} has no variant {name}")


def _architectures(pkg, cmake_var, variant, since):
    known = variant in pkg.spec.variants and pkg.spec.satisfies(f"^cmake@{since}:")
    return define_from_variant(pkg, cmake_var, variant) if known else ""


def define_cuda_architectures(pkg):
    return _architectures(pkg, "CMAKE_CUDA_ARCHITECTURES", "cuda_arch", "3.18")


def define_hip_architectures(pkg):
    return _architectures(pkg, "CMAKE_HIP_ARCHITECTURES", "amdgpu_target", "3.21")


class CMakePackage(PackageBase):
    """A package with a CMakeLists.txt."""

    build_system("cmake")
    build_system_class = "CMakePackage"
    default_buildsystem = "cmake"

    generator("make", "ninja")
    with when("build_system=cmake"):
        variant(
            "build_type",
            default="Release",
            values=("Debug", "Release", "RelWithDebInfo", "MinSizeRel"),
            description="Value of CMAKE_BUILD_TYPE",
        )
        variant("ipo", default=False, when="^cmake@3.9:", description="Optimise at link time")
        depends_on("cmake", type="build")
        depends_on("gmake", type="build", when="generator=make")
        depends_on("ninja", type="build", when="generator=ninja")

    find_python_hints = True
    cmake_flag_args = ()

    define = staticmethod(define)
    define_from_variant = define_from_variant

    def flags_to_build_system_args(self, flags):
        settings = {}
        for language, kind in (("C", "cflags"), ("CXX", "cxxflags"), ("Fortran", "fflags")):
            settings[f"{language}_FLAGS"] = flags[kind] + flags["cppflags"]
            settings[f"{language}_STANDARD_LIBRARIES"] = flags["ldlibs"]
        for product in ("EXE", "MODULE", "SHARED"):
            settings[f"{product}_LINKER_FLAGS"] = flags["ldflags"]
        self.cmake_flag_args = [f"-DCMAKE_{k}={' '.join(v)}" for k, v in settings.items() if v]


@register_builder("cmake")
class CMakeBuilder(OutOfSourceBuilder):
    phases = ("cmake", "build", "install")
    package_methods = (*OutOfSourceBuilder.package_methods, "cmake_args")
    package_attributes = (
        *OutOfSourceBuilder.package_attributes,
        "root_cmakelists_dir",
        "std_cmake_args",
    )

    root_cmakelists_dir = "."

    define = staticmethod(define)
    define_cuda_architectures = staticmethod(define_cuda_architectures)
    define_hip_architectures = staticmethod(define_hip_architectures)

    def define_from_variant(self, cmake_var, variant=None):
        return define_from_variant(self.pkg, cmake_var, variant)

    @property
    def generator(self):
        # Recipes from before the generator variant name it in an attribute.
        named = getattr(self.pkg, "generator", None)
        return named or GENERATORS[self.spec.variants["generator"].value]

    @property
    def _tool(self):
        return "ninja" if self.generator == "Ninja" else "make"

    @staticmethod
    def std_args(pkg, generator=None):
        spec, prefix = pkg.spec, pkg.prefix
        build_type = spec.variants.get("build_type")
        settings = {
            "CMAKE_INSTALL_PREFIX": prefix,
            "CMAKE_INSTALL_RPATH": [prefix.lib, prefix.lib64],
            "CMAKE_INSTALL_RPATH_USE_LINK_PATH": True,
            "CMAKE_PREFIX_PATH": get_cmake_prefix_path(pkg),
            "CMAKE_BUILD_TYPE": build_type.value if build_type else "RelWithDebInfo",
            "CMAKE_INTERPROCEDURAL_OPTIMIZATION": spec.satisfies("+ipo"),
            "CMAKE_VERBOSE_MAKEFILE": True,
            # The package registry would let one build find another's build tree.
            "CMAKE_FIND_USE_PACKAGE_REGISTRY": False,
            "CMAKE_POLICY_DEFAULT_CMP0090": "NEW",
        }
        if getattr(pkg, "find_python_hints", False) and spec.dependencies(
            "python", deptype=("build", "link")
        ):
            for module in ("PYTHON", "Python", "Python3"):
                settings[f"{module}_EXECUTABLE"] = spec["python"].command.path
        return ["-G", generator or GENERATORS["make"], *(define(*s) for s in settings.items())]

    @property
    def std_cmake_args(self):
        return [*self.std_args(self.pkg, self.generator), *self.pkg.cmake_flag_args]

    def cmake_args(self):
        return []

    def cmake(self, pkg, spec, prefix):
        source = os.path.normpath(join_path(self.stage.source_path, self.root_cmakelists_dir))
        args = [arg for arg in (*self.std_cmake_args, *self.cmake_args()) if arg]
        with working_dir(self.build_directory, create=True):
            pkg.module.cmake(*args, source)
