import copy as copying
import os
import subprocess

sh = which("no-such-program", "sh")
same(sh.name, "sh")
same(which("no-such-program"), None)
raises(SpackError, "no-such-program is not on PATH", which, "no-such-program", required=True)
raises(ProcessError, "cannot run ./absent", Executable("./absent"))

write("bin/hello", "#!/bin/sh\necho hello $@\n")
same(which_string("hello", path="bin"), None)
set_executable("bin/hello")
same(which_string("hello", path=["nowhere", "bin"]), os.path.abspath("bin/hello"))

# Arguments reach the program as they are, with no shell in between.
same(Executable("bin/hello")("$HOME;", "*.none", output=str), "hello $HOME; *.none\n")

script = sh.with_default_args("-c")
same(sh.exe, [sh.path])
both = "echo out; echo err >&2"
same(script(both), None)
same(script(both, output=str, error=os.devnull), "out\n")
same(script(both, output=str.split, error=str), "out\nerr\n")
same(script(both, output=str, error=subprocess.STDOUT), "out\nerr\n")
same(script("cat; " + both, input=subprocess.DEVNULL, output=subprocess.DEVNULL, error=str), "err\n")
script(both, output="log", error="log")
same(read("log"), "out\nerr\n")
with open("log", "w") as f:
    f.write("first\n")
    script("echo second", output=f)
same(script("cat", input="log", output=str), "first\nsecond\n")

raises(ProcessError, "exit status 3", script, "exit 3")
script("exit 3", ignore_errors=3)
script("exit 4", fail_on_error=False)
same(script.returncode, 4)
raises(ProcessError, "did not end within", script, "exec sleep 5", timeout=0.05)

show = 'echo "$A,$B"'
twin = copying.deepcopy(script)
script.add_default_env("A", "default")
same(script(show, extra_env={"B": "extra"}, output=str), "default,extra\n")
same(twin(show, output=str), ",\n")
with set_env(B="outer"):
    same(script(show, output=str), "default,outer\n")
    same(script(show, env={"A": "only"}, output=str), "only,\n")
assert "B" not in os.environ

make = MakeExecutable("bin/hello", jobs=4)
same(make("all", output=str), "hello -j4 all\n")
same(make("all", parallel=False, output=str), "hello -j1 all\n")
with set_env(MAKEFLAGS="--jobserver-auth=3,4"):
    same(make("all", output=str), "hello all\n")

write("setup.sh", 'export FROM_FILE="$1:$P"\n')
changes = EnvironmentModifications()
changes.set_path("P", ["/b", "/c"])
changes.prepend_path("P", "/a/")
changes.remove_path("P", "/c")
changes.append_flags("F", "-O2")
changes.append_flags("F", "-g")
changes.unset("GONE")
changes.extend(EnvironmentModifications.from_sourcing_file("./setup.sh", "arg"))
variables = {"GONE": "1"}
changes.apply_modifications(variables)
same(variables, {"P": "/a:/b", "F": "-O2 -g", "FROM_FILE": "arg:/a:/b"})

# A script whose interpreter has a path longer than the kernel reads.
deep = os.path.abspath(join_path(*["d" * 100] * 3))
mkdirp(deep)
symlink(sh.path, join_path(deep, "sh"))
write("long", f"#!{deep}/sh -e\necho ran $1\n")
set_executable("long")
assert filter_shebang("long") and not filter_shebang("long")
same(Executable("./long")("it", output=str), "ran it\n")
