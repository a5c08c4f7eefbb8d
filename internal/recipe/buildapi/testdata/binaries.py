import os

import spack.build_environment
from spack.util.environment import preserve_environment

write("from/sub/a", "a")
write("from/b", "b")
write("to/b", "mine")
raises(FileExistsError, "b", LinkTree("from").merge, "to")
LinkTree("from").merge("to", ignore_conflicts=True)
same((os.path.islink("to/sub"), os.path.islink("to/sub/a"), read("to/sub/a"), read("to/b")), (False, True, "a", "mine"))

write("x.c", "int x;")
which("cc")("-shared", "-o", "libx.so", "x.c", "-Wl,-soname,libx.so.1,-rpath,/some/where")
with open("libx.so", "rb") as f:
    same(parse_elf(f, dynamic_section=True).dt_soname_str, b"libx.so.1")
with open("x.c", "rb") as f:
    raises(SpackError, "ELF", parse_elf, f)
assert "/some/where" in which("readelf")("-d", "libx.so", output=str)
delete_rpath("libx.so")
assert "/some" not in which("readelf")("-d", "libx.so", output=str)

prefix = os.path.abspath("to")
write("script", f"#!/bin/bash {sbang_install_path()}\n#!/bin/{'/' * 300}echo first\n")
set_executable("script")
same(Executable("./script")("a b", output=str).split(), ["first", "./script", "a", "b"])

os.environ["KEPT"] = "old"
with preserve_environment("KEPT", "ADDED"):
    os.environ.update(KEPT="new", ADDED="new")
same((os.environ.pop("KEPT"), os.environ.get("ADDED")), ("old", None))
same(spack.build_environment.dso_suffix, "so")


class Old(Package):
    phases = ["generate"] + Package.phases


same(Old.phases, ["generate", "install"])
