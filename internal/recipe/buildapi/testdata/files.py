import os


def mode(path):
    return os.stat(path).st_mode & 0o777


write("src/a.txt", "a")
write("src/sub/run", "r")
write("src/sub/skip.o")
os.chmod("src/a.txt", 0o600)
os.chmod("src/sub/run", 0o700)
os.utime("src/a.txt", (1000, 1000))
symlink("a.txt", "src/relative")
symlink(os.path.abspath("src/a.txt"), "src/absolute")

install_tree("src", "out", ignore=lambda path: path == "sub/skip.o")
same((mode("out/a.txt"), mode("out/sub/run")), (0o644, 0o744))
same(os.path.getmtime("out/a.txt"), 1000)
same(readlink("out/relative"), "a.txt")
same(readlink("out/absolute"), os.path.abspath("out/a.txt"))
same(os.listdir("out/sub"), ["run"])
copy_tree("src", "plain", symlinks=False)
same((os.path.islink("plain/relative"), mode("plain/a.txt")), (False, 0o600))
raises(ValueError, "inside it", copy_tree, "src", "src/sub/again")

mkdirp("bin")
install("src/sub/*", "bin")
same(sorted(os.listdir("bin")), ["run", "skip.o"])
raises(ValueError, "not a folder", install, "src/sub/*", "one-file")
raises(OSError, "absent", install, "absent", "bin")
raises(OSError, "same file", copy, "src/a.txt", "src/relative")
same(read("src/a.txt"), "a")

top = pwd()
try:
    with working_dir("new/folder", create=True):
        touch("here")
        raise KeyError()
except KeyError:
    same(pwd(), top)
assert os.path.isfile("new/folder/here")

try:
    with safe_remove("bin/*"):
        assert not os.path.exists("bin/run")
        raise KeyError()
except KeyError:
    same(read("bin/run"), "r")
with safe_remove("bin/*.o"):
    pass
same(os.listdir("bin"), ["run"])

force_symlink("sub", "src/relative")
same(readlink("src/relative"), "sub")
force_remove("absent", "src/relative")
remove_directory_contents("src")
same(os.listdir("src"), [])
same(join_path("a", 1, "/b", "../c"), "/b/../c")
