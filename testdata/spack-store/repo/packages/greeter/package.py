from spack.package import *


class Greeter(Package):
    has_code = False
    version("2.1")
    depends_on("maker", type="build")
    depends_on("speaker", type="run")
    depends_on("outside")

    def install(self, spec, prefix):
        mkdirp(prefix.bin)
        speaker = spec["speaker"].prefix
        with open(prefix.bin.greet, "w") as f:
            f.write(f"#!{speaker}/bin/speak -e\necho $(cat {speaker}/word) {prefix} {spec['outside'].prefix}\n")
        set_executable(prefix.bin.greet)
