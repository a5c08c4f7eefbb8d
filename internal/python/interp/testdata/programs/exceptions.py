class Failure(ValueError):
    def __init__(self, what, code=1):
        super().__init__(f"{what} failed")
        self.code = code


def caught(fn, *args):
    try:
        fn(*args)
    except BaseException as e:
        return e


def throw(e):
    raise e


e = caught(throw, Failure("make", code=2))
assert isinstance(e, ValueError) and e.args == ("make failed",) and e.code == 2 and str(e) == "make failed"
assert repr(e) == "Failure('make failed')" and type(caught(throw, KeyError)) is KeyError
assert str(KeyError("k")) == "'k'" and str(Exception(1, 2)) == "(1, 2)" and str(Exception()) == ""
e = OSError(2, "No such file", "a.txt")
assert type(e) is FileNotFoundError and (e.errno, e.filename) == (2, "a.txt") and IOError is OSError
assert str(e) == "[Errno 2] No such file: 'a.txt'" and OSError("x").errno is None and SystemExit(3).code == 3


def clauses(action):
    log = []
    try:
        try:
            action()
        except (KeyError, IndexError):
            log.append("except")
        else:
            log.append("else")
        finally:
            log.append("finally")
    except Exception as e:
        log.append(type(e).__name__)
    assert "e" not in locals()
    return log


assert clauses(list) == ["else", "finally"]
assert clauses([].pop) == ["except", "finally"]
assert clauses(lambda: 1 / 0) == ["finally", "ZeroDivisionError"]


def overrides():
    for _ in range(2):
        try:
            return "lost"
        finally:
            continue
    try:
        raise ValueError
    finally:
        return "finally"


assert overrides() == "finally"


def chained(mode):
    try:
        {}["k"]
    except KeyError as e:
        if mode == "from":
            raise ValueError from e
        if mode == "none":
            raise ValueError from None
        if mode == "again":
            caught(int, "x")
            raise
        int("x")


assert type(caught(chained, "from").__cause__) is KeyError
assert caught(chained, "none").__cause__ is None and caught(chained, "none").__suppress_context__
assert type(caught(chained, "again")) is KeyError and caught(chained, "again").__context__ is None
assert type(caught(chained, "").__context__) is KeyError and caught(int, "x").__context__ is None

log = []


class Guard:
    def __init__(self, name, swallow=False):
        self.name, self.swallow = name, swallow

    def __enter__(self):
        log.append("+" + self.name)
        return self.name

    def __exit__(self, kind, value, traceback):
        log.append("-" + self.name + (kind.__name__ if kind else ""))
        return self.swallow


def guarded():
    with Guard("a", swallow=True) as a, Guard("b") as b:
        raise KeyError(a + b)
    with Guard("c"):
        return a + b


assert guarded() == "ab" and log == ["+a", "+b", "-bKeyError", "-aKeyError", "+c", "-c"]


def forever():
    forever()


assert type(caught(forever)) is RecursionError
for fn in (lambda: None + 1, lambda: [][0], lambda: None.x, lambda: int("z"), lambda: len(1), lambda: {[]: 1}):
    print(repr(caught(fn)))
