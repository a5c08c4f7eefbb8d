import os

from spack.package import *

PROGRAM = """#include <stdio.h>
const char *motto_file(void);
int main(void) {
  char line[80];
  FILE *f = fopen(motto_file(), "r");
  return !f || !fgets(line, sizeof line, f) || fputs(line, stdout) < 0;
}
"""


class Herald(Package):
    """Names motto in an RPATH, a #! line, a text and a link."""

    has_code = False

    version("2.1")

    variant("loud", default=True, description="Changes only the hash")

    depends_on("motto", type=("link", "run"))

    def install(self, spec, prefix):
        motto = spec["motto"].prefix
        mkdirp(prefix.bin, prefix.share)
        with open("herald.c", "w") as f:
            f.write(PROGRAM)
        program = join_path(prefix.bin, "herald")
        Executable("/usr/bin/cc")("-s", "herald.c", "-o", program, "-L" + motto.lib, "-Wl,-rpath," + motto.lib, "-lmotto")
        os.link(program, join_path(prefix.bin, "crier"))
        os.symlink(join_path(motto.share, "motto.txt"), join_path(prefix.share, "motto.txt"))
        script = join_path(prefix.bin, "where")
        with open(script, "w") as f:
            f.write("#!%s/shell -e\necho %s\n" % (motto.bin, prefix))
        set_executable(script)
