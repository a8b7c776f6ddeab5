"""Functions for test_jit.py, each with the calls to compare with CPython. Each tests many things."""

import bisect
import dataclasses
import functools
import heapq
import itertools
import math
from collections import Counter, defaultdict, deque
from typing import NamedTuple

import numpy as np

CASES = []
RANDOM = np.random.default_rng(19)
VECTOR, MATRIX, CUBE = RANDOM.normal(size=40), RANDOM.normal(size=(7, 9)), RANDOM.normal(size=(3, 4, 5))


def case(*calls):
    def register(function):
        CASES.append((function, calls))
        return function

    return register


@case((7, 2, 2.5), (-7, 3, -0.5), (7, 0, 1.0), (1, 2, 0.0))
def python_numbers(n, m, x):
    ints = n + m, n // m, n % m, n / m, n**2, m**-1, -n, abs(n), n << 3, n & m, divmod(n, m), pow(n, 5, 7)
    floats = n / x, n // x, n % x, x**2, round(x), round(x / 3, 2), int(x), max(n, x), min(n, x, m)
    return ints, floats, n < x, True + True, math.floor(x), math.hypot(n, x), math.gcd(n, m), bool(x)


@case((np.array([200, 100], np.uint8), np.array([-128, 7], np.int8), np.array([0.1, 3], np.float32), 3))
def numpy_numbers(u, i, f, n):
    wrapped = (
        u[0] + u[1],
        u[1] - u[0],
        -i[0],
        abs(i[0]),
        u[0] * n,
        u[0] + i[0],
        i[0] // i[1],
        u[0] // u[0].dtype.type(0),
    )
    floats = f[0] * 3.3, f[0] * np.float64(2), f[0] + u[0], f[1] / 0, u[0] / n, np.sqrt(f[1]), math.sqrt(f[1])
    wide = np.uint64(2**63 + 5) * np.uint64(n), np.uint64(2**63 + 5) // np.uint64(n), np.uint64(2**63) > i[0]
    return wrapped, floats, wide, (u[0] > 1) + (u[1] > 1), ~(u[0] > 1), np.int32(f[1]), f[0] == 0.1


@case((VECTOR.astype(np.float32), 0), (VECTOR.astype(np.float32), 40))
def types_follow_the_path(values, count):
    total, best, last = 0, -1.0, None
    for i in range(count):
        total += values[i]
        best = max(best, values[i])
        last = i, values[i]
    return total, best, last


@case(*((k, -1.0) for k in range(9)), (0, 1.0))
def errors(which, x):
    values, table = np.zeros(3, np.uint8), {"a": 1}
    if which > 100:
        late = 1
    if which == 0:
        return math.sqrt(x)
    if which == 1:
        return values[-4]
    if which == 2:
        values[0] = 254 + which
    if which == 3:
        return table["b"]
    if which == 4:
        return late
    if which == 5:
        return values + np.ones(which)
    if which == 6:
        values += x
    assert which != 7, "seven"
    return math.exp(1000 * -x)


class TooLargeError(ValueError):
    pass


@case(([4, 0, -1, 50, 3],), ([7, 200],))
def handlers(numbers):
    log = []

    def inverse(n):
        if n > 10:
            raise TooLargeError(f"{n} is too large", n)
        return [1 / n][n < 0]

    for n in numbers:
        try:
            log.append(inverse(n))
        except (ZeroDivisionError, KeyError):
            log.append("zero")
            continue
        except LookupError:
            log.append("negative")
        except ValueError as error:
            if n > 100:
                raise
            log.append(str(error))
        else:
            log.append("fine")
        finally:
            numbers[0] += 1
    return log


@case((MATRIX, 2), (np.asfortranarray(MATRIX)[::-1], -3))
def views(a, k):
    b = a.copy()
    b[1:, ::2] = b[:-1, ::2]
    b[k] *= 2
    b[:, k] += b[:, 0]
    b.T[0, :3] = 1, 2, 3
    row = b[3, k:]
    row[::-1] = row
    return b, a[k, ::-2], a[..., None].shape, b.reshape(3, -1), b.ravel()[k], a[5:1:-1, 100:], a.T[1], a.size


@case((MATRIX, np.array([6, 0, -1, 0])), (MATRIX, np.array([7, 0])))
def masks_and_picks(a, picks):
    b = a.copy()
    b[b < 0] = 0
    b[picks, 2] = 5
    b[picks] += 1
    return b, a[a > 1], a[:, picks], a[a[:, 0] > 0], np.where(a > 1), np.where(a > 0, a, 0), a[picks, picks]


@case((CUBE,), (np.where(CUBE > 1.5, np.nan, CUBE),))
def reductions(a):
    whole = a.sum(), a.max(), a.argmin(), np.std(a[0]), (a > 0).sum(), np.nanmean(a), (a > 9).any()
    return whole, a.mean(axis=0), a.min(axis=(0, 2), keepdims=True), a.argmax(-1), np.cumsum(a[0], axis=1)


@case((MATRIX, VECTOR[:9]), (MATRIX, VECTOR))
def products_and_sorting(a, v):
    square = a @ a.T
    ordered = v.copy()
    ordered.sort()
    return (
        a @ v,
        np.dot(v, v),
        square,
        np.linalg.solve(square, a[:, 0]),
        ordered,
        np.argsort(v),
        np.median(a, axis=0),
    )


@case((5, 2.5))
def making_arrays(n, x):
    rows = [[i * x, 1] for i in range(n)]
    made = (
        np.arange(n),
        np.arange(0, x, 0.3),
        np.linspace(0, x, n),
        np.eye(3),
        np.full((2, n), 7),
        np.array(rows),
    )
    joined = np.concatenate((made[0], made[1])), np.vstack([made[2], made[2]]), np.roll(made[0], 2)
    return (
        made,
        joined,
        np.zeros_like(made[0], dtype="f4"),
        np.clip(np.diff(made[1]), 0, 0.1),
        made[5].tolist(),
    )


@case(([3, 1, 4, 1, 5, 9, 2, 6], []), ([], [0.5]))
def lists(items, log):
    alias = items
    alias.append(7)
    items.insert(-1, 8)
    log.append(items.pop(0))
    log += items[::2]
    del items[1:3]
    grid = [[0] * 3 for _ in range(2)]
    grid[1][-1] = 2.5
    first, *rest = items
    heap = []
    for item in log:
        heapq.heappush(heap, (-item, "x"))
    ordered = sorted(log, key=lambda x: x % 3, reverse=True)
    return items, grid, first, rest, ordered, heapq.heappop(heap), heap, 5 in items, bisect.bisect([1, 3], 2)


@case((["to", "be", "or", "not", "to", "be"], {(1, 2): 0.5}, {1, 2, 3}))
def dicts_and_sets(words, weights, seen):
    counts = {}
    for word in words:
        counts[word] = counts.get(word, 0) + 1
    del counts["or"]
    for n in range(100):
        weights[n % 7, n % 3] = weights.setdefault((1.0, 2), 0) + n
        seen.discard(n - 1)
        seen.add(n * n % 11)
    longest = max(counts, key=len)
    return (
        counts,
        {v: k for k, v in counts.items()},
        seen & {1, 4, 5},
        seen <= set(range(11)),
        longest.upper() + "!",
    )


@case((5, 3))
def iterators(n, r):
    def squares(limit):
        for k in range(limit):
            if k != 2:
                yield k * k

    pairs = [(i, a * b) for i, (a, b) in enumerate(zip(squares(n), reversed(range(9)), strict=False), 1)]
    chosen = list(itertools.combinations(range(n), r)), list(itertools.permutations("abc", 2))
    grid = sum(a * b for a, b in itertools.product(range(n), (1, 2)))
    return (
        pairs,
        chosen,
        grid,
        functools.reduce(lambda a, b: a * 2 + b, squares(n)),
        any(k > 9 for k in squares(n)),
    )


@dataclasses.dataclass
class Node:
    key: int
    left: "Node | None" = None
    right: "Node | None" = None


class Span(NamedTuple):
    low: int
    high: int


@case(([5, 2, 8, 1, 9, 3], 15))
def recursion(keys, n):
    def insert(node, key):
        if node is None:
            return Node(key)
        if key < node.key:
            node.left = insert(node.left, key)
        else:
            node.right = insert(node.right, key)
        return node

    def fibonacci(k):
        return k if k < 2 else fibonacci(k - 1) + fibonacci(k - 2)

    root = None
    for key in keys:
        root = insert(root, key)
    return root, Span(min(keys), fibonacci(n))


class Plate:
    def __init__(self, size):
        self.heat, self.steps, self.history = RANDOM.random((size, size)), 0, []

    def relax(self, rounds):
        for _ in range(rounds):
            old = self.heat
            self.heat = old.copy()
            self.heat[1:-1, 1:-1] = (old[2:, 1:-1] + old[:-2, 1:-1] + old[1:-1, 2:] + old[1:-1, :-2]) / 4
            self.steps += 1
            self.history.append(self.heat[5, 5])
        return self.steps


case((Plate(200), 30))(Plate.relax)


@case((VECTOR,))
def an_operand_changes_before_its_use(a):
    def spoil():
        a[:] = 1
        return a

    return a * 2 + spoil()


@case((0.3 + 0.5j, 30))
def complex_numbers(c, rounds):
    z = 0j
    for _ in range(rounds):
        z = z * z + c
    return z, abs(z)


@case((VECTOR, VECTOR[::-1] + 1j * VECTOR))
def complex_arrays(signal, waves):
    n = len(signal)
    spectrum = np.zeros(n, dtype=complex)
    for k in range(n):
        for t in range(n):
            spectrum[k] += signal[t] * np.exp(-2j * np.pi * k * t / n)
    waves[::2] *= 1j
    return spectrum, np.fft.ifft(waves), abs(waves / (signal + 9)), waves @ waves, waves[3] ** 2


@case((RANDOM.normal(size=(5, 3, 700)), RANDOM.normal(size=(600, 4)).T))
def sums_across_memory(cube, matrix):
    return cube.sum(axis=1), (cube > 0).sum(axis=(0, 1), keepdims=True), matrix @ matrix[0], matrix.mean(1)


LONG = RANDOM.normal(size=300_000)


@case((LONG,), (np.round(LONG),), (LONG[:37],), (np.where(LONG > 4, np.nan, LONG),))
def reductions_in_a_loop(values):
    total, count, best, where, lowest, has_large, last = 0, 0, -math.inf, -1, 0.0, False, 0.0
    for i in range(len(values)):
        total += values[i] ** 2
        if values[i] < 0:
            count += 1
        if values[i] > best:
            best, where = values[i], i
        lowest = min(lowest, values[i])
        if values[i] > 3:
            has_large = True
        last = values[i]
    return total, count, best, where, lowest, has_large, last


@case(
    (np.abs(LONG), np.zeros(len(LONG)), []), (np.where(LONG > 4, -1, np.abs(LONG)), np.zeros(len(LONG)), [])
)
def the_earliest_pass_fails(values, out, log):
    for i in range(len(values)):
        out[i] += math.log(values[i]) ** 2 + math.sin(i) * math.cos(i) * math.tanh(i)
        if i % 1000 == 0:
            log.append(i)


@case((RANDOM.random(400 * 300), 400, 300, 300), (RANDOM.random(400 * 300), 400, 300, 299), (VECTOR, 5, 9, 9))
def flat_indices(a, rows, columns, pitch):
    for i in range(rows):
        for j in range(columns):
            a[i * pitch + j] = a[i * pitch + j] * 0.5 + i


@case((120, 90))
def escape_times(width, height):
    image = np.zeros((height, width), np.int32)
    for row in range(height):
        for column in range(width):
            x = y = 0.0
            count = 0
            while x * x + y * y <= 4 and count < 100:
                x, y = x * x - y * y + column / 40 - 2, 2 * x * y + row / 45 - 1
                count += 1
            image[row, column] = count
    return image


@case((RANDOM.normal(size=(500, 30)),))
def scratch_in_each_pass(table):
    result, scratch = np.empty(len(table)), np.empty(table.shape[1])
    for i in range(len(table)):
        for j in range(table.shape[1]):
            scratch[j] = math.exp(table[i, j])
        centred = scratch - scratch.mean()
        result[i] = centred @ centred
    return result, scratch


@case((LONG, np.zeros(20, np.int32)), (LONG, np.ones(18, np.int32)))
def histograms(values, counts):
    signs = np.zeros(2, np.uint8)
    for x in values:
        counts[int(abs(x) * 4)] += 1
        signs[int(x > 0)] -= 3
    return signs


@case(({k: RANDOM.integers(0, 60, 3).tolist() for k in range(60)}, deque([1, 2, 3], maxlen=5)))
def queues(graph, recent):
    queue, steps = deque([0]), {0: 0}
    while queue:
        node = queue.popleft()
        recent.append(node)
        for other in graph[node]:
            if other not in steps:
                steps[other] = steps[node] + 1
                queue.append(other)
    for k in range(100):
        queue.appendleft(k)
    recent.rotate(2)
    recent[1] = queue[-2]
    return steps, queue, max(recent)


@case(("the quick brown fox jumps over the lazy fox".split(), Counter(a=2)))
def counters_and_defaults(words, given):
    counts, by_length, follows = Counter(words), defaultdict(list), defaultdict(lambda: defaultdict(int))
    given["b"] += 1
    given += counts
    for word, after in itertools.pairwise(words):
        by_length[len(word)].append(word)
        follows[word][after] += 1
    amounts = counts.values()
    return (
        counts.most_common(3),
        counts["none"],
        by_length,
        dict(follows),
        sum(amounts) / len(amounts),
        list(set(words)),
    )


@case(
    *(
        (RANDOM.integers(-50 * n, 50 * n, n).tolist(), RANDOM.integers(0, 50 * n, n // 3).tolist())
        for n in (9, 40, 400)
    )
)
def the_order_of_sets(first, second):
    a, b = set(first + second[::2]), set(second)
    orders = [list(items) for items in (a | b, a & b, a - b, b - a, a ^ b, {100, 8, 16, 24, 32, 7})]
    for x in first[::2]:
        a.discard(x)
    a.update(3 * y for y in second)
    orders.append([a.pop(), *a])
    a &= set(first)
    return orders, list(a), list({(x, x / 3) for x in first}), frozenset(second) | b


@functools.cache
def ways_to_climb(steps):
    return 1 if steps < 2 else ways_to_climb(steps - 1) + ways_to_climb(steps - 2)


@case((80, 6))
def recursion_that_remembers(steps, size):
    solutions, columns = 0, []

    def place_queens(row):
        nonlocal solutions
        solutions += row == size
        for column in range(size if row < size else 0):
            if all(abs(column - other) not in (0, row - k) for k, other in enumerate(columns)):
                columns.append(column)
                place_queens(row + 1)
                columns.pop()

    place_queens(0)
    return ways_to_climb(steps), solutions


@case((VECTOR, 0.0, np.array(["a", "bc"])), (VECTOR, 9.0, np.array(["", "bc"])))
def types_follow_the_items(values, floor, words):
    places = [i for i in range(len(values)) if values[i] > floor]
    rows = [(i, values[i]) for i in places]
    mixed = [x if x > floor else 0 for x in values]
    return np.array(places), np.array(rows), np.array(mixed), np.sum(places), words[0], words.tolist()


class Shelf:
    def __iter__(self):
        yield from (3, 1, 2)


@case((Shelf(),))
def iterators_are_lazy(shelf):
    log = []

    def endless():
        for k in itertools.count(3):
            log.append(k)
            yield k

    return (
        list(zip([1, 2], endless(), strict=False)),
        list(itertools.islice(endless(), 1, 6, 2)),
        log,
        sum(shelf),
    )


@case((RANDOM.normal(size=(90, 90)) + 9 * np.eye(90), LONG[:90]))
def elements_that_all_passes_update(matrix, values):
    solved, least, where = values.copy(), np.full(90, np.inf), np.zeros(90, int)
    for i in range(90):
        for j in range(i):
            solved[i] -= matrix[i, j] * solved[j]
        solved[i] /= matrix[i, i]
        for j in range(90):
            if matrix[i, j] < least[i]:
                least[i], where[i] = matrix[i, j], j
    return solved, least, where


@case((RANDOM.integers(1, 40, 30), RANDOM.integers(1, 99, 30), 300))
def knapsack(weights, prices, capacity):
    best = np.zeros(capacity + 1, np.int64)
    for k in range(len(weights)):
        for room in range(capacity, weights[k] - 1, -1):
            best[room] = max(best[room], best[room - weights[k]] + prices[k])
    return best


@case((LONG, np.ones(20)), (LONG, np.ones(18)))
def weighted_histogram(values, sums):
    for x in values:
        sums[int(abs(x) * 4)] += math.sin(x)


@case((MATRIX, np.array([3, 1, 3, 0])), (np.where(MATRIX > 1, np.nan, MATRIX), np.array([9])))
def routines_of_numpy(a, picks):
    shaped = (
        np.pad(a, 1, mode="edge"),
        np.delete(a, picks, axis=1),
        np.isin(picks, [1, 2]),
        np.gradient(a, 0.5),
    )
    found = np.unique(picks, return_counts=True), np.histogram(picks, 3), np.nanargmax(a), np.nanmedian(a, 0)
    return shaped, found, np.unravel_index(picks[0], a.shape), np.cov(a, rowvar=False), np.sort(picks)


@case((MATRIX[:4, :4], np.array([[2, 0, 1, 1]])), (MATRIX[:3, :4], np.array([[7]])))
def factorizations(a, picks):
    values, vectors = np.linalg.eigh(a @ a.T)
    (u, s, vt), (q, r), (sign, logarithm) = np.linalg.svd(a), np.linalg.qr(a), np.linalg.slogdet(a)
    measures = (
        np.linalg.matrix_rank(a),
        np.linalg.cond(a),
        np.linalg.svd(a, compute_uv=False),
        sign,
        logarithm,
    )
    products = np.linalg.matrix_power(a, 3), np.tensordot(a, a, 1), np.tensordot(a, a), np.inner(a, a[0])
    picked = np.take_along_axis(a, picks, 0), a[np.triu_indices(4, 1)], np.ravel_multi_index((1, 2), a.shape)
    a[np.ix_([0, 2], a[0] > 0)] += 1
    windows = np.bartlett(4), np.blackman(6), np.hamming(7), np.hanning(5)
    made = windows, np.unwrap(9 * a), np.vander(picks[0], 3), np.tril_indices(3, -1, 4)
    return values, vectors, u * s @ vt, q @ r, measures, products, picked, made


@case((MATRIX, 1, 3), (MATRIX.T[::-1], -2, 7), (MATRIX, 12, 10), ((9 * CUBE[0]).astype("i4"), 0, 1))
def views_see_later_writes(a, offset, width):
    line, sums = np.diag(a, offset), np.zeros(len(a))
    windows = np.lib.stride_tricks.sliding_window_view(a, width, axis=1)
    parts = np.array_split(a, 4, axis=1), np.split(a, [1, 3]), np.squeeze(a[:1], 0)
    for i in range(len(a)):
        a[i] += line.sum()
        sums[i] = windows[i - 1].max(axis=-1).sum()
    a[0, : len(line)] = line[::-1]
    for i in range(1, len(a)):
        a[i, 0] = windows[i - 1, 0, 0] + 1
    patches = np.lib.stride_tricks.sliding_window_view(a, (2, 3)).mean(axis=(2, 3))
    return line, sums, parts, patches, a.trace(), np.diag(line), np.trace(a[None], -1), np.hsplit(a, width)


@case((MATRIX, VECTOR[:9]), ((9 * MATRIX).astype("i1"), np.ones(9, "i2")), (MATRIX > 0, VECTOR[:8]))
def sums_over_labels(a, v):
    return (
        np.einsum("ij,j->i", a, v),
        np.einsum("ij, kj -> ki", a, a),
        np.einsum("ij,ij", a, a),
        np.einsum("ii", a[:, :7]),
        np.einsum("j,ij,k->kij", v, a, v),
        np.vdot(a, a),
    )


@case((CUBE, 3), (np.where(CUBE > 1, np.nan, CUBE), 99))
def arrays_from_functions(a, count):
    series = np.apply_along_axis(lambda x, n: x[:n].cumsum(), 1, a, 2), np.apply_along_axis(np.ptp, -1, a)
    grids = np.fromfunction(lambda i, j: i - 2 * j, (2, 3)), np.indices((2, 3)), np.dstack((a[0], a[1]))
    each = a.clip(min=0), np.clip(a, max=1), np.sinc(a.round()), np.heaviside(a.round(), 0.5), np.isposinf(a)
    made = np.logspace(0, 2, 5), np.array(count, ndmin=2), np.nancumsum(a, 1), np.nanprod(a)
    each = each, np.isneginf(np.where(a > 0, np.inf, -np.inf))
    a.astype(float, copy=False)[0] = 1
    return series, grids, each, made, np.fromiter((x > 0 for x in a.flat), np.int8, count)


@case((np.array([1, np.nan, 3], np.float32), [1, 2], [0.5, 2]), (np.ones(3, np.float32), [], [2]))
def joins_and_options(a, whole, mixed):
    np.nan_to_num(a, 0)
    grid = np.zeros((2, 2))
    grid.flat[::3] = 1
    joined = np.concatenate([whole, [1]]), np.hstack([[x for x in mixed if x > 1]]), np.r_[0, a, 2.5]
    return joined, np.c_[a, a], grid.copy("F"), np.logaddexp(a, 1), np.clip(grid.astype("u1"), -1, 300)


@case((MATRIX[:2, :6] * 1j, 3), (MATRIX[:2, :6].copy("F") * 1j, 4))
def complex_views(z, n):
    z **= 2
    return np.reshape(z, (n, 4)).T * np.reshape(z.T, (4, n)), (z + 1j) @ z.T


STEEP = np.where(np.arange(200 * 300).reshape(200, 300) == 40_123, 1000.0, LONG[:60_000].reshape(200, 300))


@case((STEEP / 10, np.ones(200, int)), (STEEP, np.ones(200, int)))
def rows_that_may_fail_after_writing(table, counts):
    for row in range(len(table)):
        level = 0.0
        for x in table[row]:
            level = level / 2 + math.exp(x)
            if level > 2:
                counts[row] += 1
