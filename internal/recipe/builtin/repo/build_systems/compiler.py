from spack.package import *


def _program(language):
    def locate(self):
        if self.spec.external:
            return self.spec.extra_attributes.get("compilers", {}).get(language)
        # The recipe of a compiler that is built says where in its prefix the program is.
        method = getattr(self, "_cc_path" if language == "c" else f"_{language}_path", None)
        return method() if method else None

    return property(locate)


class CompilerPackage(PackageBase):
    """A mixin for compilers that take the same options as GCC."""

    tags = ["compiler"]

    cc = _program("c")
    cxx = _program("cxx")
    fortran = _program("fortran")

    debug_flags = ["-g"]
    opt_flags = ["-O", "-O0", "-O1", "-O2", "-O3", "-Os", "-Ofast", "-Og"]
    linker_arg = "-Wl,"
    openmp_flag = "-fopenmp"
    pic_flag = "-fPIC"
    rpath_arg = "-Wl,-rpath,"
    stdcxx_libs = ("-lstdc++",)

    def archspec_name(self):
        return self.spec.name

    def standard_flag(self, *, language, standard):
        # Compilers know a standard by its draft name for years before, and ever after.
        drafts = {("cxx", "20"): "2a", ("cxx", "23"): "2b", ("c", "23"): "2x"}
        name = "c++" if language == "cxx" else language
        return f"-std={name}{drafts.get((language, standard), standard)}"
