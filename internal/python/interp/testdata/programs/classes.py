def raises(cls, fn, *args):
    try:
        fn(*args)
    except cls:
        return True
    return False


class A:
    """About A."""

    kind = "a"

    def __init__(self, x=1):
        self.x = x
        self.__secret = x * 2

    def chain(self):
        return ["A"]

    def secret(self):
        return self.__secret

    @classmethod
    def make(cls, *args):
        return cls(*args)

    @staticmethod
    def twice(n):
        return 2 * n


class B(A):
    def chain(self):
        return ["B"] + super().chain()

    @classmethod
    def make(cls, *args):
        return super().make(*args)


class C(A):
    def chain(self):
        return ["C"] + super(C, self).chain()


class D(B, C):
    def chain(self):
        return ["D", *super().chain()]

    def own(self):
        return __class__


assert [c.__name__ for c in D.__mro__] == ["D", "B", "C", "A", "object"]
assert D().chain() == list("DBCA") and D().own() is D
assert type(D.make(5)) is D and D.make(5).x == 5 and D.twice(2) == D().twice(2) == 4
assert A(3).secret() == A(3)._A__secret == 6 and vars(A(3)) == {"x": 3, "_A__secret": 6}
assert A.__doc__ == "About A." and B.__doc__ is None and A.__module__ == "__main__"
assert isinstance(D(), (int, C)) and issubclass(D, A) and not issubclass(A, D)
assert A.chain(D()) == ["A"] and D().chain.__name__ == "chain" and A.chain.__qualname__ == "A.chain"
assert "chain" in dir(D()) and "x" in dir(D()) and "x" not in dir(D)
one = A()
assert one.chain == one.chain and one.chain != A().chain and one.chain.__self__ is one
one.__class__ = C
assert one.chain() == ["C", "A"] and raises(TypeError, setattr, one, "__class__", int)
A.added = lambda self: self.x + 1
assert D(4).added() == 5
del A.added
assert not hasattr(D, "added")
print(A, D.__bases__, type(A), type(None), type(len).__name__)


class Celsius:
    def __init__(self):
        self._degrees = 0

    @property
    def degrees(self):
        return self._degrees

    @degrees.setter
    def degrees(self, value):
        self._degrees = max(value, -273)

    @degrees.deleter
    def degrees(self):
        self._degrees = None

    @property
    def broken(self):
        raise AttributeError("inner")

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return name.upper()


class Warm(Celsius):
    @property
    def degrees(self):
        return super().degrees + 1


t = Celsius()
t.degrees = -300
assert t.degrees == -273 and t.other == "OTHER" and t.broken == "BROKEN" and Warm().degrees == 1
assert Celsius.degrees.fget(t) == -273 and getattr(t, "_no", 7) == 7
del t.degrees
assert t.degrees is None and raises(AttributeError, setattr, Warm(), "degrees", 1)


class Checked:
    def __set_name__(self, owner, name):
        self.name = name

    def __get__(self, obj, owner):
        return owner.__name__ if obj is None else obj.__dict__[self.name]

    def __set__(self, obj, value):
        obj.__dict__[self.name] = int(value)


class classproperty(property):
    def __get__(self, obj, owner):
        return self.fget(owner)


class Record:
    size = Checked()

    @classproperty
    def title(cls):
        return cls.__name__.lower()


r = Record()
r.size = "12"
assert r.size == 12 and Record.size == "Record" and Record.title == r.title == "record"


class Registry(type):
    made = []

    def __new__(mcs, name, bases, attrs, **kwargs):
        attrs["tag"] = name.lower()
        return super().__new__(mcs, name, bases, attrs, **kwargs)

    def __init__(cls, name, bases, attrs, **kwargs):
        super().__init__(name, bases, attrs)
        Registry.made.append(name)

    def __call__(cls, *args):
        obj = super().__call__(*args)
        obj.stamped = True
        return obj

    @property
    def loud(cls):
        return cls.tag.upper()

    def __len__(cls):
        return 3


class Plugin(metaclass=Registry):
    def __init_subclass__(cls, level=0, **kwargs):
        super().__init_subclass__(**kwargs)
        cls.level = level


class Zip(Plugin, level=9):
    def name(self):
        return super().__repr__()[:13]


assert Registry.made == ["Plugin", "Zip"] and type(Zip) is Registry and len(Zip) == 3
assert (Zip.tag, Zip.loud, Zip.level, Zip().stamped) == ("zip", "ZIP", 9, True)
assert not hasattr(Zip(), "loud") and Zip().name() == "<__main__.Zip"
assert type("Made", (A,), {"kind": "m"})().kind == "m"


class Vec:
    def __init__(self, *xs):
        self.xs = xs

    def __add__(self, other):
        if not isinstance(other, Vec):
            return NotImplemented
        return Vec(*(a + b for a, b in zip(self.xs, other.xs)))

    def __rmul__(self, k):
        return Vec(*(k * x for x in self.xs))

    def __neg__(self):
        return -1 * self

    def __eq__(self, other):
        return isinstance(other, Vec) and self.xs == other.xs

    def __lt__(self, other):
        return self.xs < other.xs

    def __len__(self):
        return len(self.xs)

    def __getitem__(self, i):
        return self.xs[i]

    def __call__(self, i):
        return self[i]

    def __format__(self, spec):
        return spec.join(map(str, self))

    def __repr__(self):
        return f"Vec{self.xs}"


v = Vec(1, 2)
v += 2 * v
assert v == Vec(3, 6) and v != -v and v > -v and not Vec() and 6 in v and v(0) == 3
assert list(reversed(v)) == [6, 3] and f"{v:/}" == "3/6" and str([v]) == "[Vec(3, 6)]"
assert raises(TypeError, hash, v) and raises(TypeError, lambda: v + 1) and raises(TypeError, lambda: v <= v)


class Path(str):
    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return Path(self + "/" + name)

    def join(self, part):
        return Path(str.__add__(self, "/" + part))


p = Path("/opt").lib.join("x")
assert p == "/opt/lib/x" and type(p) is Path and type(p + "") is str and type(str(p)) is str
assert {p: 1}["/opt/lib/x"] == 1 and p.split("/")[1] == "opt" and "%s" % p == f"{p}" == ":".join([p])
assert repr(p) == "'/opt/lib/x'" and p[1:4] == "opt" and "lib" in p and len(p) == 10 and "a" + p == "a/opt/lib/x"


class Stack(list):
    def __init__(self, name, items=()):
        super().__init__(items)
        self.name = name

    def __getitem__(self, i):
        return ("at", super().__getitem__(i))


s = Stack("s", [1])
s += [2]
s.append(3)
assert s == [1, 2, 3] and s[0] == ("at", 1) and s.name == "s" and list(s) == [1, 2, 3] and [0] + s == [0, 1, 2, 3]


class Counts(dict):
    def __missing__(self, key):
        return 0

    def __setitem__(self, key, value):
        dict.__setitem__(self, key.lower(), value)


c = Counts(z=1)
c["A"] += 2
assert c == {"z": 1, "a": 2} and c.get("A") is None and {**c} == dict(c) == c


class Pair(tuple):
    def __new__(cls, a, b):
        return super().__new__(cls, (a, b))


class Level(int):
    pass


assert Pair(1, 2) == (1, 2) and "%d%d" % Pair(1, 2) == "12" and Level(2) + 1 == 3 and "abc"[Level(1)] == "b"
assert 2 * Level(2) == 4 and not Level(0) and Level(2) * "a" == "aa" and hash(Level(7)) == 7


class Frozen:
    def __init__(self):
        object.__setattr__(self, "x", 1)

    def __setattr__(self, name, value):
        raise AttributeError(name)

    def __getattribute__(self, name):
        return "y" if name == "y" else super().__getattribute__(name)


assert Frozen().x == 1 and Frozen().y == "y" and raises(AttributeError, setattr, Frozen(), "x", 2)
assert hasattr([], "__iter__") and not hasattr(1, "__iter__") and hasattr(len, "__call__") and not hasattr(A(), "__len__")
assert (1).__add__(2) == 3 and "a".__eq__("a") and [1].__contains__(1) and str.upper("a") == "A"
