while True: pass  # BudgetError: endless loop
# ---
while True:
    try:
        while True: pass  # BudgetError: endless loop
    except BaseException:
        pass
    finally:
        continue
# ---
class Swallow:
    def __enter__(self): pass
    def __exit__(self, *exc): return True
with Swallow():
    sum(range(10**12))  # BudgetError: endless loop
# ---
all(iter(lambda: 1, 0))  # BudgetError: endless loop
# ---
text = "x" * 10**7
while "y" not in text: pass  # BudgetError: endless loop
# ---
items = [0] * 10**6
while 1 not in items: pass  # BudgetError: endless loop
# ---
def f(): f()  # RecursionError: maximum recursion depth exceeded
f()
# ---
def g(): yield from g()  # RecursionError
list(g())
# ---
class A:
    def __repr__(self): return repr([self])  # RecursionError
repr(A())
# ---
class A:
    def __getattr__(self, name): return self.other  # RecursionError
A().x
# ---
class A: pass
A.__call__ = A()
A()()  # RecursionError
# ---
class A: pass
A.__get__ = A.field = A()
A().field  # RecursionError
# ---
a, b = [], []
a.append(a), b.append(b)
a == b  # RecursionError
# ---
t = ()
for _ in range(5000): t = (t,)
hash(t)  # RecursionError
# ---
t = ()
for _ in range(5000): t = (t,)
repr(t)  # RecursionError
# ---
t = ()
for _ in range(80): t = (t, t)
hash(t)  # BudgetError
# ---
t = ()
for _ in range(80): t = (t, t)
try: raise KeyError
except t: pass  # TypeError
# ---
it = iter([])
for _ in range(5000): it = map(str, it)
list(it)  # RecursionError
# ---
"x" * 10**12  # BudgetError: out of memory
# ---
[None] * 10**18  # BudgetError: out of memory
# ---
list(range(10**12))  # BudgetError: out of memory
# ---
2**10**10  # BudgetError: out of memory
# ---
1 << 10**30  # BudgetError: out of memory
# ---
n = 3
while True: n *= n  # BudgetError
# ---
s = "x"
while True: s += s  # BudgetError: out of memory
# ---
s = "x"
while True: s = f"{s}{s}"  # BudgetError: out of memory
# ---
s = "xx"
while True: s = s.replace("x", s)  # BudgetError: out of memory
# ---
items = [0]
while True: items += items  # BudgetError: out of memory
# ---
items = (0,)
while True: items = (*items, *items)  # BudgetError: out of memory
# ---
"%99999999999s" % ""  # BudgetError: out of memory
# ---
f"{1.0:.99999999999f}"  # BudgetError: out of memory
# ---
"".ljust(10**18)  # BudgetError: out of memory
# ---
def g(): yield
kept = []
while True: kept.append(g()), next(kept[-1])  # BudgetError: out of memory
# ---
str(10**5000)  # ValueError: Exceeds the limit
# ---
try:
    (-8) ** 0.5  # Unsupported: complex numbers
except Exception:
    pass
