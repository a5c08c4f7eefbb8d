import os

from spack.package import *

UPSTREAM = os.path.realpath(join_path(os.path.dirname(__file__), "../../../upstream"))


class Greeting(Package):
    """A shared library that reads its greeting from a file in its prefix."""

    version(
        "1.0",
        url=f"file://{UPSTREAM}/greeting-1.0.c",
        sha256="9911f099dbfc088670054af79e67cc45fe6896ecec3a56d464b854fef98368db",
        expand=False,
    )

    variant("loud", default=False, description="Greet in capitals")

    depends_on("c", type="build")

    def install(self, spec, prefix):
        mkdirp(prefix.lib, prefix.share)
        cc = Executable(os.environ["CC"])
        library = join_path(prefix.lib, "libgreeting.so")
        cc("-shared", "-fPIC", f'-DPREFIX="{prefix}"', "greeting-1.0.c", "-o", library)
        with open(join_path(prefix.share, "greeting.txt"), "w") as file:
            file.write("HELLO\n" if "+loud" in spec else "Hello\n")
