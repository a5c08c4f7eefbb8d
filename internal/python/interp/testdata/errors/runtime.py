values = [
    1,
    missing,  # NameError: name 'missing' is not defined
]
# ---
n = 1
def f():
    n += 1  # UnboundLocalError: local variable 'n'
f()
# ---
def outer():
    def inner():
        return later  # NameError: free variable 'later'
    inner()
    later = 1
outer()
# ---
def f(a, b, *, c): pass
f(1)  # TypeError: f() missing 1 required positional argument: 'b'
# ---
def f(a, b=1): pass
f(1, 2, 3)  # TypeError: f() takes from 1 to 2 positional arguments but 3 were given
# ---
class A:
    def m(self, a): pass
A().m(1, a=2)  # TypeError: A.m() got multiple values for argument 'a'
# ---
(lambda: 0)(x=1)  # TypeError: unexpected keyword argument 'x'
# ---
dict(a=1, **{"a": 2})  # TypeError: multiple values for keyword argument 'a'
# ---
a, b = 1, 2, 3  # ValueError: too many values to unpack (expected 2)
# ---
a, *b, c = [1]  # ValueError: not enough values to unpack (expected at least 2, got 1)
# ---
a, b = None  # TypeError: cannot unpack non-iterable NoneType object
# ---
"a" + 1  # TypeError: can only concatenate str (not "int") to str
# ---
sorted([1, "a"])  # TypeError: '<' not supported between instances of 'str' and 'int'
# ---
" ".join(["a", 1])  # TypeError: sequence item 1: expected str instance, int found
# ---
{"a": 1}["b"]  # KeyError: 'b'
# ---
d = {1: 1}
for k in d:  # RuntimeError: dictionary changed size during iteration
    d[k + 1] = 1
# ---
(1,)[0] = 2  # TypeError: 'tuple' object does not support item assignment
# ---
str.extra = 1  # TypeError: immutable type 'str'
# ---
class A: pass
A(1)  # TypeError: A() takes no arguments
# ---
class A: pass
class B(A): pass
class C(A, B): pass  # TypeError: consistent method resolution order
# ---
class A(metaclass=type("M", (type,), {})): pass
class B(metaclass=type("N", (type,), {})): pass
class C(A, B): pass  # TypeError: metaclass conflict
# ---
with 1:  # TypeError: does not support the context manager protocol
    pass
# ---
raise 1  # TypeError: exceptions must derive from BaseException
# ---
assert 1 > 2, "order"  # AssertionError: order
# ---
class Custom(Exception):
    def __str__(self):
        return "told my way"
try:
    raise Custom  # Custom: told my way
finally:
    pass
# ---
def g():
    yield 1
    yield 1 // 0  # ZeroDivisionError: integer division or modulo by zero
list(g())
# ---
def g():
    yield next(iter([]))
try:
    list(g())
except RuntimeError as e:
    raise ValueError(e)  # ValueError: generator raised StopIteration
# ---
def g():
    yield next(running)  # ValueError: generator already executing
running = g()
next(running)
# ---
f"{[]:>5}"  # TypeError: unsupported format string passed to list.__format__
# ---
b"\xff".decode()  # UnicodeDecodeError: can't decode byte 0xff in position 0
# ---
import no_such_module.part  # ModuleNotFoundError: No module named 'no_such_module'
# ---
from builtins import nothing  # ImportError: cannot import name 'nothing' from 'builtins'
