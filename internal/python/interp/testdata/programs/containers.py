items = list(range(8))
items[1:3] = "abc"
del items[::4]
items.insert(-1, None)
assert items == ["a", "b", "c", 4, 5, None, 6] and items.pop(0) == "a" and items.index(4) == 2
items[::-2] = [1, 2, 3]
items.remove(4)
items *= 2
assert items == ["b", 3, 2, None, 1] * 2 and items.count(3) == 2
items.extend(items)
items.reverse()
assert len(items) == 20 and items[0] == 1 and items.copy() == items is not items[:]
grown = [1]
for n in grown:
    if n < 4:
        grown.append(n + 1)
assert grown == [1, 2, 3, 4]
words = ["bb", "a", "cc", "d"]
assert sorted(words, key=len, reverse=True) == ["bb", "cc", "a", "d"] and words.sort() is None and words[0] == "a"
assert [1, 2] < [1, 3] < [2] and (1,) < (1, 0) and [] != () and (1, [2]) == (1.0, [2])
cycle = [1]
cycle.append({"self": cycle})
assert repr(cycle) == "[1, {'self': [...]}]" and cycle == cycle

d = dict([("a", 1)], b=2)
d.update({"c": 3}, a=0)
assert list(d.items()) == [("a", 0), ("b", 2), ("c", 3)] and d.setdefault("b", 9) == 2 and d.pop("z", None) is None
del d["a"]
d["a"] = 1
assert list(d) == ["b", "c", "a"] and d.popitem() == ("a", 1) and d | {"b": 0} == {"c": 3, "b": 0}
keys = d.keys()
d |= [("e", 5)]
assert keys == {"b", "c", "e"} and keys & ["b"] == {"b"} and {"x", "b"} - keys == {"x"} and ("e", 5) in d.items()
assert {1: "int", 1.0: "float", True: "bool"} == {1: "bool"} and dict.fromkeys("ab") == {"a": None, "b": None}
assert {(1, "a"): 2, frozenset([1, 2]): 3}[frozenset([2, 1])] == 3 and {2**70: 1}[2.0**70] == 1
print(d, keys, d.values(), d.items(), {}, set(), frozenset([1]), (1,), range(1, 5, 2), slice(2))

big = {n: n * n for n in range(1000)}
for n in range(0, 1000, 3):
    del big[n]
for turn in range(3000):
    big[-1] = turn
    del big[-1]
assert len(big) == 666 and all(big[n] == n * n for n in range(1000) if n % 3) and 3 not in big
assert list(big)[:3] == [1, 2, 4]

s = {1, 2, 3}
assert s | {4} == {1, 2, 3, 4} and s & {2, 9} == {2} and s - {1} == {2, 3} and s ^ {3, 4} == {1, 2, 4}
assert {1} < s <= s and not s < s and s >= {2} and s.isdisjoint([7]) and s.issuperset([1]) and s == frozenset(s)
alias = s
s -= {1}
s.update([5], [6])
s.discard(0)
s.intersection_update(range(6))
assert alias == {2, 3, 5} and s.union([1], [2]) == {1, 2, 3, 5} and s.pop() not in s and {1} in {frozenset([1])}

r = range(10, 0, -3)
assert list(r) == [10, 7, 4, 1] and r[-1] == 1 and r[1:3] == range(7, 1, -3) and 4 in r and 5 not in r
assert len(range(10**12)) == 10**12 and 10**11 in range(10**12) and slice(None, None, -1).indices(3) == (2, -1, -1)
