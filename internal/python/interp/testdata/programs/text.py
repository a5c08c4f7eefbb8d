s = "héllo wörld ✓"
assert len(s) == 13 and s[1] == "é" and s[-1] == "✓" and s[6:8] == "wö" and s[::-1][:3] == "✓ d"
assert s.find("w") == 6 and s.rindex("l") == 9 and s.upper() == "HÉLLO WÖRLD ✓" and s.center(15, "*")[0] == "*"
assert s.encode().decode() == s and len(s.encode()) == 17 and ascii(s) == r"'h\xe9llo w\xf6rld \u2713'"
assert " a  b ".split() == ["a", "b"] and "a,b,,c".rsplit(",", 2) == ["a,b", "", "c"] and "".split(",") == [""]
assert "a\r\nb\n".splitlines(True) == ["a\r\n", "b\n"] and "k=v=w".partition("=") == ("k", "=", "v=w")
assert "abc".translate(str.maketrans("ab", "xy", "c")) == "xy" and "x.tar.gz".endswith((".zip", ".gz"))
assert repr("it's") == '"it\'s"' and repr("\t\x00'\"") == r"""'\t\x00\'"'""" and chr(ord("é") + 1) == "ê"

name, width, pi = "zlib", 8, 3.14159
assert f"{name!r:>{width}}|{pi:.2f}|{width=}|{{}}|{1234567:,}" == "  'zlib'|3.14|width=8|{}|1,234,567"
assert "{0.real}{1[k]}{2[0]}{x:^5}".format(1, {"k": 2}, [3], x="m") == "123  m  "
assert "%s-%03d %5.1f%% %#x %r" % ("a", 7, pi, 255, "q") == "a-007   3.1% 0xff 'q'"
assert "%(a)s%(b)d" % {"a": [1], "b": 2.9} == "[1]2" and "%s" % [1] == "[1]" and "%-*s|" % (3, "a") == "a  |"

b = b"key = \xe9\n"
assert b[0] == 107 and b[:3] == b"key" and b.split(b"=") == [b"key ", b" \xe9\n"] and b.strip().upper() == b"KEY = \xe9"
assert b.decode("latin-1")[6] == "é" and b.decode(errors="replace")[6] == "\ufffd" and b"-".join([b"a", b"b"]) == b"a-b"
assert bytes([65]) + bytes(1) == b"A\0" and b"ab".hex() == "6162" and b"%d%s" % (1, b"x") == b"1x" and b"a" != "a"
print(b, s.split(), repr(b"'"), str(b"x"))

assert 2**100 == 1267650600228229401496703205376 and 2**64 // 3 % 1000 == 205 and -(2**63) - 1 < -(2**63)
assert (-7 // 2, -7 % 2, 7 % -2, divmod(-7.5, 2)) == (-4, 1, -1, (-4.0, 0.5)) and 2**-1 == 0.5 and ~5 == -6
assert int(" -1_000 ") == -1000 and int("ff", 16) == int("0xff", 0) == 255 and int(-2.9) == -2 and True + True == 2
assert (round(2.5), round(2.675, 2), round(1250, -2), abs(-3), pow(3, 5, 7)) == (2, 2.67, 1200, 3, 5)
assert (bin(-5), oct(8), hex(255)) == ("-0b101", "0o10", "0xff") and 2**53 + 1 != float(2**53 + 1)
assert (258).to_bytes(2, "little") == b"\x02\x01" and int.from_bytes(b"\x01\x02", "big") == 258
assert [str(x) for x in (1e16, 1e15, 1e-5, 0.1 + 0.2, -0.0, float("inf"))] == [
    "1e+16", "1000000000000000.0", "1e-05", "0.30000000000000004", "-0.0", "inf",
]
