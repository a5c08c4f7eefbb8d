import os

from spack.package import *

UPSTREAM = os.path.realpath(join_path(os.path.dirname(__file__), "../../../upstream"))


class Hello(Package):
    """A program that finds the greeting library by its RPATH."""

    version(
        "1.0",
        url=f"file://{UPSTREAM}/hello-1.0.c",
        sha256="0eb63f601c089ff57c097e6f100188f46da7a49890e9d5b0f5a82cd13782634a",
        expand=False,
    )

    patch("spelling.patch", when="@1.0")

    depends_on("c", type="build")
    depends_on("greeting")

    def install(self, spec, prefix):
        mkdirp(prefix.bin)
        cc = Executable(os.environ["CC"])
        cc("hello-1.0.c", "-lgreeting", "-o", prefix.bin.hello)
