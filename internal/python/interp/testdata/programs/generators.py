log = []


def numbers(n):
    try:
        for i in range(n):
            yield i
    finally:
        log.append("closed")
    return "result"


g = numbers(2)
assert log == [] and iter(g) is g and next(g) == 0 and list(g) == [1] and next(g, "end") == "end"
assert log == ["closed"]
g = numbers(5)
next(g)
g.close()
assert log == ["closed"] * 2 and list(g) == []


def accumulate():
    total = 0
    while True:
        try:
            n = yield total
        except ValueError:
            total = 0
            continue
        if n is None:
            return total
        total += n


def delegating():
    result = yield from accumulate()
    yield from [result, "after"]


g = delegating()
assert [next(g), g.send(2), g.send(3), g.throw(ValueError), g.send(7), next(g), next(g)] == [0, 2, 5, 0, 7, 7, "after"]
try:
    next(numbers(0))
except StopIteration as stop:
    assert stop.value == "result"
else:
    assert False


def walk(tree):
    if isinstance(tree, list):
        for child in tree:
            yield from walk(child)
    else:
        yield tree


assert list(walk([1, [2, [3, []], 4]])) == [1, 2, 3, 4]


def in_handler():
    try:
        raise KeyError
    except KeyError:
        yield 1
        raise


g = in_handler()
next(g)
try:
    int("x")
except ValueError as e:
    assert e.__context__ is None
try:
    next(g)
except KeyError:
    log.append("reraised")
assert log[-1] == "reraised"

seen = []
lazy = (seen.append(n) or n for n in range(10) if n % 2)
assert seen == [] and any(n > 2 for n in lazy) and seen == [1, 3] and sum(lazy) == 21


class Countdown:
    def __init__(self, n):
        self.n = n

    def __iter__(self):
        return self

    def __next__(self):
        if not self.n:
            raise StopIteration
        self.n -= 1
        return self.n


assert list(Countdown(3)) == [2, 1, 0] and 1 in Countdown(3) and list(iter([1, 2, 0, 3].pop, 0)) == [3]


class Echo(Countdown):
    def send(self, value):
        raise StopIteration(value)


def asks():
    yield (yield from Echo(2))


g = asks()
assert (next(g), g.send("reply")) == (1, "reply") and list(map(next, [iter([1]), iter([]), iter([2])])) == [1]
assert list(enumerate("ab", 1)) == [(1, "a"), (2, "b")] and list(zip("ab", range(9))) == [("a", 0), ("b", 1)]
assert list(map(pow, [2, 3], [3, 2])) == [8, 9] and list(filter(None, [0, 1, ""])) == [1] and list(zip()) == []
assert list(reversed(range(3))) == [2, 1, 0] and list(reversed({1: 0, 2: 0})) == [2, 1]
assert isinstance(zip(), zip) and all([]) and not any([]) and sum([[1], [2]], []) == [1, 2]
assert min([], default=4) == 4 and max("a", "bb", "cc", key=len) == "bb" and min(3, 1, 2) == 1
