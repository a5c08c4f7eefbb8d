def f(a, b=2, /, c=3, *rest, d, e=5, **more):
    return a, b, c, rest, d, e, more


assert f(1, d=4) == (1, 2, 3, (), 4, 5, {})
assert f(*range(5), **{"d": 0}, a=9) == (0, 1, 2, (3, 4), 0, 5, {"a": 9})
assert f.__defaults__ == (2, 3) and f.__doc__ is None and (lambda: 0).__name__ == "<lambda>"


def counter():
    n = 0

    def step(by=1):
        nonlocal n
        n += by
        return n

    return step


first, second = counter(), counter()
assert (first(), first(5), second()) == (1, 6, 1) and first.__qualname__ == "counter.<locals>.step"
assert [g() for g in [lambda: i for i in range(3)]] == [2, 2, 2]
assert [g() for g in [lambda i=i: i for i in range(3)]] == [0, 1, 2]


def shared(item, into=[]):
    into.append(item)
    return into


assert shared(1) is shared(2) and shared(3) == [1, 2, 3]
total = 0


def bump():
    global total, fresh
    total += 1
    fresh = total


def outer():
    total = "local"

    def inner():
        global total
        return (lambda: total)()

    class Inside:
        seen = total
        shadow = "class"

        def method(self):
            return shadow

    return inner(), Inside.seen, Inside().method()


bump()
shadow = "global"
assert (total, fresh) == (1, 1) and outer() == (1, "local", "global")

order = []


def tag(name):
    order.append("made " + name)

    def decorate(fn):
        order.append("applied " + name)
        fn.tags = getattr(fn, "tags", "") + name
        return fn

    return decorate


@tag("a")
@tag("b")
def tagged():
    "Doc."


assert order == ["made a", "made b", "applied b", "applied a"] and tagged.tags == "ba" and tagged.__doc__ == "Doc."

x = "kept"
assert [x + y for x in "ab" for y in "cd" if (x, y) != ("a", "d")] == ["ac", "bc", "bd"] and x == "kept"
assert {k: v for k, (v, *_) in [(1, "ab"), (2, "c")]} == {1: "a", 2: "c"} and {n % 2 for n in range(9)} == {0, 1}


def walrus():
    squares = [last := n * n for n in range(4)]
    return squares, last


assert walrus() == ([0, 1, 4, 9], 9)


class Table:
    title = __module__ + "." + __qualname__
    names = ["a", "b"]
    upper = [name.upper() for name in names]
    for name in names:
        locals()["has_" + name] = True


assert Table.upper == ["A", "B"] and Table.name == "b" and Table.has_a
assert Table.title == "__main__.Table" and not hasattr(Table(), "__qualname__")

a, (b, *c), [d] = 1, "xyz", {4}
assert (a, b, c, d) == (1, "x", ["y", "z"], 4)
*head, tail = a = range(3)
assert head == [0, 1] and tail == 2 and a == range(3)
items = [0, 0]
i, items[i] = 1, 5
assert items == [0, 5]
del items[0], i
assert items == [5] and "i" not in globals()


def loops():
    log = []
    for n in range(5):
        if n == 1:
            continue
        if n == 3:
            break
        log.append(n)
    else:
        log.append("never")
    while n:
        n -= 1
    else:
        log.append("done")
    return "{log}{n}".format(**locals())


assert loops() == "[0, 2, 'done']0"
assert (0 or "" or []) == [] and (1 and "a") == "a" and 1 < 2 <= 2 != 3 and not 1 < 0 < 1 / 0
assert eval("total + 1") == 2 and eval("q * 2", {"q": 4}) == 8 and (lambda z: eval("z"))(3) == 3
space = {}
exec("def made(): return 7\nvalue = made()", space)
assert space["value"] == 7
typed: int = 3
assert typed == 3 and callable(f) and not callable(1)
print("a", 1, None, sep="|", end="!\n")
