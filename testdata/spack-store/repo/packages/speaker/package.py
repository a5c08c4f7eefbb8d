from spack.package import *


class Speaker(Package):
    has_code = False
    version("1.0")

    def install(self, spec, prefix):
        mkdirp(prefix.bin)
        symlink("/bin/sh", prefix.bin.speak)
        with open(prefix.word, "w") as f:
            f.write("hello\n")
