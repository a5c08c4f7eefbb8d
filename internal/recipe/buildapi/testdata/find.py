import os

root = os.path.abspath("p")
for name in "lib/libz.so lib/libz.a lib64/libm.so deep/er/libq.so include/z.h include/sub/y.hpp".split():
    write(join_path(root, name))
symlink(root, "p/deep/loop")


def relative(files):
    return [os.path.relpath(f, root) for f in files]


same(relative(find("p", ["*.h", "lib?.so"])), ["include/z.h", "deep/er/libq.so", "lib/libz.so", "lib64/libm.so"])
same(find(root, "*.h", recursive=False), [])
same(relative(find(root, "*.so", max_depth=1)), ["lib/libz.so", "lib64/libm.so"])
same(relative(find(root, "sub/*.hpp")), ["include/sub/y.hpp"])
same(relative([find_first(root, "lib*.so")]), ["lib/libz.so"])
same(find("absent", "*"), [])

same(relative(find_libraries("lib*", root, recursive=True)), ["lib/libz.so"])
same(relative(find_libraries("libq", root, recursive=True)), ["deep/er/libq.so"])
same(relative(find_libraries("libz", root + "/lib", shared=False)), ["lib/libz.a"])
assert not find_libraries("libz", root)

libs = LibraryList(["/a/libx.so.1", "/b/liby.a"]) + ["/a/libx.so.1", "/a/libw.so"]
same(libs.names, ["x", "y", "w"])
same(libs.ld_flags, "-L/a -L/b -lx -ly -lw")
same(libs[1:], LibraryList(["/b/liby.a", "/a/libw.so"]))
same(libs.joined(";"), "/a/libx.so.1;/b/liby.a;/a/libw.so")
assert "/b/liby.a" in libs and len(libs) == 3

headers = find_all_headers(root)
same(relative(headers.directories), ["include"])
headers.directories = "/elsewhere/"
headers.add_macro("-DX")
same(headers.cpp_flags, "-I/elsewhere -DX")

write("odd[1]/sub/x.h")
same(find("odd[1]", "sub/*.h"), [os.path.abspath("odd[1]/sub/x.h")])
