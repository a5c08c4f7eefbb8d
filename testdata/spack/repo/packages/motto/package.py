import os

from spack.package import *

LIBRARY = 'const char *motto_file(void) { return PREFIX "/share/motto.txt"; }\n'


class Motto(Package):
    """A library that holds its prefix, and a shell whose path is too long for a #! line."""

    has_code = False

    version("1.0-2")

    def install(self, spec, prefix):
        mkdirp(prefix.bin, prefix.lib, prefix.share)
        with open(join_path(prefix.share, "motto.txt"), "w") as f:
            f.write("Make haste slowly\n")
        with open("motto.c", "w") as f:
            f.write(LIBRARY)
        library = join_path(prefix.lib, "libmotto.so")
        Executable("/usr/bin/cc")("-shared", "-fPIC", "-s", '-DPREFIX="%s"' % prefix, "motto.c", "-o", library)
        os.symlink("/bin/sh", join_path(prefix.bin, "shell"))
