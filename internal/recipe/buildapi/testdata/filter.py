import os


def filtered(text, *args, **kwargs):
    write("f", text)
    filter_file(*args, "f", **kwargs)
    return read("f")


same(filtered("CC=gcc\nXCC=gcc\n", r"^CC=(\w+)$", r"CC=my-\1"), "CC=my-gcc\nXCC=gcc\n")
same(filtered("a.b axb\r\n", "a.b", "c", string=True), "c axb\r\n")
same(filtered("x\n", "x", r"\n\g<0>\\"), "\\n\\g<0>\\\n")
same(filtered("ab\n", "[ab]", lambda m: m.group(0).upper()), "AB\n")
same(filtered("x\n[a]\nx\n[b]\nx\n", "x", "y", start_at="[a]", stop_at="[b]"), "x\n[a]\ny\n[b]\nx\n")

with open("latin", "wb") as f:
    f.write(b"caf\xe9 old\n")
os.chmod("latin", 0o555)
os.utime("latin", (1000, 1000))
with keep_modification_time("latin"):
    FileFilter("latin").filter("o.d", "new")
with open("latin", "rb") as f:
    same(f.read(), b"caf\xe9 new\n")
same((os.stat("latin").st_mode & 0o777, os.path.getmtime("latin")), (0o555, 1000))

filter_file("a", "b", "absent", ignore_absent=True)
raises(OSError, "absent", filter_file, "a", "b", "absent")

write("f", "s@a@/b@g\nsed -e 's@c@d@' user@host\n")
change_sed_delimiter("@", ";", "f")
same(read("f"), "s;a;/b;g\nsed -e 's;c;d;' user@host\n")
