from spack_repo.builtin.build_systems.autotools import AutotoolsPackage

from spack.package import *


class Glibc(AutotoolsPackage):
    """The GNU C library, as the system has it. This recipe cannot build it."""

    homepage = "https://www.gnu.org/software/libc"
    tags = ["runtime"]
    has_code = False

    provides("libc")
    provides("iconv")

    # Compilers find it unasked.
    libs = LibraryList([])
    headers = HeaderList([])
