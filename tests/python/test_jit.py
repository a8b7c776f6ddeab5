"""`hl.jit(f)(*args)` does what `f(*args)` does, and finds the loops that may run in parallel."""

import importlib.util
import itertools
import math
import pickle
import random
import signal
import threading

import numpy as np
import pytest
import random_loops
from jit_cases import CASES, LONG, MATRIX, VECTOR

import hotloop as hl
from hotloop._jit.comparison import difference


@pytest.mark.parametrize(("function", "calls"), CASES, ids=[function.__name__ for function, _ in CASES])
def test_does_what_python_does(function, calls):
    compiled = hl.jit(function)
    for arguments in calls:
        compiled.check(*arguments)


def test_reference_loops(reference_dir):
    specification = importlib.util.spec_from_file_location("loops", reference_dir / "functions" / "loops.py")
    loops = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(loops)
    for name, (function, make_arguments) in loops.CASES.items():
        if name in loops.TOLERANCE:
            expected = pytest.approx(function(*make_arguments(0)), abs=loops.TOLERANCE[name])
            assert hl.jit(function)(*make_arguments(0)) == expected
        else:
            hl.jit(function).check(*make_arguments(0))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_medians_and_quantiles_are_numpys():
    def statistics(a, q):
        medians = np.median(a), np.median(a, 0), np.nanmedian(a, axis=1, keepdims=True)
        narrow = np.median(a.astype(np.float32), 1), np.median(a > 0), np.median([1, 4])
        return *medians, *narrow, np.quantile(a, q), np.nanpercentile(a, 100 * q, 1), np.quantile(a, [q, 1])

    compiled, random = hl.jit(statistics), np.random.default_rng(0)
    for _ in range(300):
        a = random.normal(size=random.integers(1, 12, 2)).round(random.integers(3))
        a[random.random(a.shape) < random.choice([0, 0, 0.3])] = random.choice([np.nan, np.inf])
        q = float(random.choice([0, 0.5, 1, random.random()]))
        for ours, theirs in zip(compiled(a, q), statistics(a, q), strict=True):
            np.testing.assert_array_equal(ours, theirs, strict=True)
    compiled.check(np.exp(-(np.linspace(-3, 3, 400_001) ** 2))[None], 0.5)
    compiled.check(MATRIX, 1.5)


def test_a_median_filter_gets_threads():
    def smooth(x, out):
        for i in range(len(out)):
            out[i] = np.median(x[i : i + 5]) + np.percentile(x[i : i + 5], 90)

    assert hl.jit(smooth).explain(VECTOR, np.empty(30))[0].on_threads


def test_check_notices_a_difference():
    assert difference([1, (2.0,)], [1, (2,)], "x") == "x[1][0] is 2.0, but in Python it is 2"
    assert difference(np.ones(2), np.ones(2, "f4"), "x")
    assert difference(1, KeyError(), "x")
    assert difference(np.ones(2), np.ones(2) + 1e-15, "x") is None


def test_matrix_factorization_as_in_the_textbook():
    def factorize(ratings, users, items, rank, steps=30, rate=0.002, penalty=0.02):
        items = items.T
        for _ in range(steps):
            for i in range(len(ratings)):
                for j in range(len(ratings[i])):
                    if ratings[i][j] > 0:
                        miss = ratings[i][j] - np.dot(users[i, :], items[:, j])
                        for k in range(rank):
                            users[i][k] += rate * (2 * miss * items[k][j] - penalty * users[i][k])
                            items[k][j] += rate * (2 * miss * users[i][k] - penalty * items[k][j])
            loss = 0
            for i in range(len(ratings)):
                for j in range(len(ratings[i])):
                    if ratings[i][j] > 0:
                        loss = loss + pow(ratings[i][j] - np.dot(users[i, :], items[:, j]), 2)
            if loss < 0.001:
                break
        return users, items.T

    ratings = [[5, 3, 0, 1], [4, 0, 0, 1], [1, 1, 0, 5]]
    hl.jit(factorize).check(ratings, np.abs(MATRIX[:3, :2]), np.abs(MATRIX[3:, :2]), 2)


@pytest.mark.parametrize("vectorize", [np.vectorize, hl.vectorize])
def test_a_day_loop_that_calls_a_vectorized_function(vectorize):
    rate = vectorize(lambda t: max(0.0, 1 / 60 / (1 + math.exp(-0.3 * (t - 17)))))

    def develop(tmean):
        dvi = np.zeros(tmean.shape)
        for i in range(1, len(tmean)):
            dvi[i, :, :] = dvi[i - 1, :, :] + rate(tmean[i, :, :])
        return dvi

    hl.jit(develop).check(15 + 5 * LONG[:6000].reshape(10, 20, 30))


def squash(z):
    return 1 / (1 + math.exp(-max(-60.0, min(60.0, 5 * z))))


class Network:
    def __init__(self):
        self.inputs, self.outputs = [-1, -2], [0]
        self.evaluations = [
            (1, squash, sum, 0.1, 1.0, [(-1, 0.5), (-2, -1.5)]),
            (0, abs, max, -2.0, 1.0, [(1, 2.0)]),
        ]
        self.values = dict.fromkeys(self.inputs + self.outputs, 0.0)

    @hl.jit
    def activate(self, inputs):
        if len(self.inputs) != len(inputs):
            raise RuntimeError(f"Expected {len(self.inputs):n} inputs, got {len(inputs):n}")
        for key, value in zip(self.inputs, inputs, strict=False):
            self.values[key] = value
        for node, activation, aggregation, bias, response, links in self.evaluations:
            terms = []
            for source, weight in links:
                terms.append(self.values[source] * weight)
            self.values[node] = activation(bias + response * aggregation(terms))
        return [self.values[key] for key in self.outputs]


def test_a_network_with_a_dict_of_values():
    network = Network()
    network.activate.check([0.25, 1.0])
    assert network.activate([0.25, 1.0]) == pytest.approx([abs(2 * squash(-1.275) - 2)])
    assert network.values[-2] == 1.0
    with pytest.raises(RuntimeError, match="Expected 2 inputs, got 1"):
        network.activate([1.0])


def shifted_sum(source, target):
    for i in range(len(target)):
        target[i] = source[i] + 1


def test_arguments_that_overlap_run_in_order():
    compiled = hl.jit(shifted_sum)
    for views in (lambda a: (a[:-1], a[1:]), lambda a: (a, a), lambda a: (a[:100_000], a[100_000:200_000])):
        ours, theirs = LONG.copy(), LONG.copy()
        compiled(*views(ours))
        shifted_sum(*views(theirs))
        assert (ours == theirs).all()
    with pytest.raises(ValueError, match="read-only"):
        compiled(VECTOR, np.broadcast_to(VECTOR, VECTOR.shape))


def test_explain_says_what_stops_a_loop():
    def loops(a, groups):
        for i in range(len(a)):
            a[i] *= 2
        for i in range(1, len(a)):
            a[i] += a[i - 1]
        level = 0.0
        for x in a:
            level = level * 0.5 + x
        for i in range(len(a)):
            a[groups[i]] = level
        for i in hl.prange(len(a)):
            a[groups[i]] = i
        for i in hl.prange(1, len(a)):
            a[i] = a[i - 1]

    found = hl.jit(loops).explain(VECTOR, np.arange(40))
    assert [loop.line - loops.__code__.co_firstlineno for loop in found] == [1, 3, 6, 8, 10, 12]
    assert [loop.on_threads for loop in found] == [True, False, False, False, True, False]
    assert found[0].on_lanes
    assert "'a' that another writes" in found[1].reason
    assert "'level' goes from one pass to the next" in found[2].reason
    assert "loop in order, as two passes may write" in str(found[3])


def test_sums_and_draws_do_not_depend_on_the_threads():
    @hl.jit
    def noisy(values):
        total = 0.0
        for x in values:
            total += x * 1e8
        hits = 0
        for _ in range(len(values)):
            hits += np.random.random() ** 2 + random.random() ** 2 < 1  # noqa: NPY002
        return total, hits

    def seeded(threads):
        np.random.seed(1)  # noqa: NPY002
        random.seed(2)
        with hl.threads(threads):
            return noisy(LONG)

    assert seeded(1) == seeded(2) == seeded(3) != noisy(LONG)
    total, hits = seeded(2)
    assert total == pytest.approx(math.fsum(LONG * 1e8), rel=3e-16)
    assert hits / len(LONG) == pytest.approx(math.pi / 4, abs=0.004)


def test_distributions():
    @hl.jit
    def draws(generator, n):
        deck = list(range(9))
        random.shuffle(deck)
        arrays = generator.normal(3, 2, n), generator.integers(2, 5, n), generator.poisson(4.0, n)
        return deck, arrays, generator.choice(3, n, p=[0.1, 0.0, 0.9])

    deck, arrays, chosen = draws(np.random.default_rng(0), 40_000)
    assert sorted(deck) == list(range(9))
    assert [a.mean() for a in (*arrays, chosen)] == pytest.approx([3, 3, 4, 1.8], abs=0.05)
    assert [a.var() for a in arrays] == pytest.approx([4, 2 / 3, 4], rel=0.05)


def test_large_counts_and_skewed_draws():
    @hl.jit
    def draws(generator, n):
        counts = (
            generator.binomial(10**9, 0.25, n),
            generator.binomial(60, 0.9, n),
            generator.poisson(50.0, n),
        )
        return *counts, generator.gamma(0.3, 2, n), generator.beta(2, 6, n)

    arrays = draws(np.random.default_rng(0), 40_000)
    means, variances = np.array([2.5e8, 54, 50, 0.6, 0.25]), np.array([1.875e8, 5.4, 50, 1.2, 1 / 48])
    assert (abs(np.mean(arrays, axis=1) - means) < 4 * np.sqrt(variances / 40_000)).all()
    assert np.var(arrays, axis=1) == pytest.approx(variances, rel=0.08)


def test_a_seed_holds_for_later_calls():
    @hl.jit
    def seed_or_draw(seed):
        if seed:
            np.random.seed(seed)  # noqa: NPY002
            random.seed(seed)
        return np.random.random(), random.random()  # noqa: NPY002

    first, again, other = ([seed_or_draw(seed), seed_or_draw(0)] for seed in (1, 1, 2))
    assert first == again
    assert len({*first, *other}) == 4


def test_a_deep_nest_compiles():
    def count(a):
        total = 0
        for index in np.ndindex(a.shape):
            for other in np.ndindex(a.shape):
                total += a[index] * a[other]
        return total

    assert len(hl.jit(count).explain(np.ones((2,) * 10))) > 0


def test_the_code_does_not_grow_with_a_count():
    def build(count):
        def sort_some(x):
            items = []
            for k in range(count):
                items.append(math.sin(k * x))
            return sorted(items)[count // 2]

        return len(hl.jit(sort_some).source(1.0))

    assert build(200_000) < build(365) + 200


def test_temporaries_are_freed(fresh_python):
    fresh_python("""
        import pathlib, numpy as np, hotloop as hl
        @hl.jit
        def churn(rounds):
            kept, state = [], np.zeros(100_000)
            for k in range(rounds):
                state = state + 1
                if k % 1000 == 0:
                    kept.append([state])
            return [row[0][-1] for row in kept]
        assert churn(4000) == [1, 1001, 2001, 3001]
        # Not getrusage, whose peak begins at the parent's.
        peak_kb = int(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
        assert peak_kb < 500_000, peak_kb
    """)


SCALE, TABLE = 2, np.arange(3.0)


def test_globals_are_read_at_each_call(monkeypatch, capsys):
    @hl.jit
    def scaled(a, axis, power=1):
        TABLE[0] += 1
        print("scale", SCALE, f"{a[0, 0]:.1f}", sep="|")
        return (a**power).sum(axis) * SCALE + TABLE[0]

    for scale in (2, 3, 4, 5):
        monkeypatch.setitem(globals(), "SCALE", scale)
        monkeypatch.setitem(globals(), "TABLE", np.full(3, float(scale)))
        assert scaled(np.ones((2, 3)), 1).tolist() == [4 * scale + 1] * 2
        assert TABLE[0] == scale + 1
    assert scaled(np.ones((2, 3)), axis=0).shape == (3,)
    assert capsys.readouterr().out.startswith("scale|2|1.0\nscale|3|1.0\n")
    assert pickle.loads(pickle.dumps(hl.jit(shifted_sum))).__wrapped__ is shifted_sum


def test_globals_and_closures_can_be_assigned(monkeypatch):
    monkeypatch.setitem(globals(), "SCALE", 1)
    calls = 0

    def read():
        return SCALE

    @hl.jit
    def double(times):
        global SCALE  # noqa: PLW0603
        nonlocal calls
        calls += 1
        for _ in range(times):
            SCALE = 2 * read()
        return 1 / times

    assert (double(4), SCALE, calls) == (0.25, 16, 1)
    with pytest.raises(ZeroDivisionError):
        double(0)
    assert (SCALE, calls) == (16, 2)


def test_numpy_warns_as_it_would():
    @hl.jit
    def risky(values, counts):
        with np.errstate(invalid="ignore"):
            roots = np.sqrt(values - 1)
        return roots, np.log(values), counts[0] // counts[1]

    risky(np.arange(1.0, 41) / 2, np.array([1, 1]))
    for values, counts, message in ((np.arange(40.0), [1, 1], "log"), (np.ones(40), [1, 0], "floor_divide")):
        with pytest.warns(RuntimeWarning, match=f"divide by zero encountered in {message}") as caught:
            risky(values, np.array(counts))
        assert len(caught) == 1
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        risky(np.arange(40.0), np.array([1, 1]))


def test_a_set_comes_with_its_order():
    def drain(items):
        items.add(77777)
        return list(items), items.pop()

    ours, theirs = (set(range(0, 9000, 64)) for _ in range(2))
    for items in (ours, theirs):
        items -= set(range(0, 9000, 640))
        items.pop()
    assert hl.jit(drain)(ours) == drain(theirs)
    assert ours == theirs


def test_common_loops_get_threads_and_lanes():
    def loops(table, out):
        total, highest, hits = 0, -1, []
        for i, x in enumerate(out):
            if x > 0:
                total += x
                hits.append(i)
            highest = max(highest, x)
        for i in range(len(out)):
            out[0] += table[0, i]
        for i in range(len(out)):
            for k in range(len(table)):
                if table[k, i] > 0:
                    break
            out[i] = k
        return total, highest, hits

    found = hl.jit(loops).explain(MATRIX, VECTOR[:9])[:3]
    assert all(loop.is_yours and loop.on_threads and loop.on_lanes for loop in found), found


def test_a_loop_that_raises_gets_threads_and_lanes():
    @hl.jit
    def roots(values, out):
        for i in range(len(values)):
            assert values[i] < 1e9
            if values[i] < 0:
                raise ValueError(f"{values[i]} at {i}")
            out[i] = math.sqrt(values[i]) + math.sin(values[i])

    values, out = np.abs(LONG), np.zeros(len(LONG))
    assert roots.explain(values, out)[0][3:5] == (True, True)
    values[150_001::100] = -2
    with pytest.raises(ValueError, match=r"-2\.0 at 150001"):
        roots(values, out)
    assert np.count_nonzero(out) == 150_001


def test_pandas_columns():
    pandas = pytest.importorskip("pandas")

    def turnover(frame, prices):
        total = 0
        for i in range(len(frame)):
            total += frame["count"][i] * prices.iloc[i] * (frame.kind.values[i] == "sale")
        return total, [x for x in prices], np.asarray(prices).max(), prices  # noqa: C416

    frame = pandas.DataFrame({"count": [1, 2, 3], "kind": ["sale", "loan", "sale"]})
    prices = pandas.Series([1.5, 2.5, 4.0], index=[2, 1, 0])
    hl.jit(turnover).check(frame, prices)
    with pytest.raises(NotImplementedError, match="to_numpy"):
        hl.jit(lambda s: s + s)(prices)
    with pytest.raises(NotImplementedError, match="'cumsum' of a pandas Series"):
        hl.jit(lambda s: s.cumsum())(prices)


def test_pandas_rows():
    pandas = pytest.importorskip("pandas")

    def by_label(frame, last):
        return [frame.loc[i, "price"] * frame.at[i, "units sold"] + frame.price.loc[i] for i in range(last)]

    def by_tuples(frame):
        sales = [(row.Index, row.price * row[3], row.kind) for row in frame.itertuples()]
        return sales, [price for price, _, _ in frame.itertuples(index=False)], list(frame.kind)

    def write(frame):
        frame.loc[0, "price"] = 1

    frame = pandas.DataFrame({"price": [1.5, 2.5], "kind": ["sale", "loan"], "units sold": [3, 4]})
    assert hl.jit(by_label)(frame, 2) == [6, 12.5]
    hl.jit(by_label).check(frame, 3)
    hl.jit(by_tuples).check(frame)
    for function, arguments in (by_label, (frame[::-1], 2)), (by_tuples, (frame[::-1],)), (write, (frame,)):
        with pytest.raises(NotImplementedError, match=r"labels of its own|not supported for a pandas object"):
            hl.jit(function)(*arguments)


class HostTensor:
    def __dlpack_device__(self):
        return 1, 0

    def __dlpack__(self):
        raise AssertionError("it is not to be read")


@pytest.mark.parametrize(
    ("function", "argument", "message"),
    [
        (lambda a: np.roots(a[1:]), VECTOR, "numpy.roots' is not a function"),
        (lambda a: np.einsum("...i->...", a), VECTOR, "einsum takes no ellipsis"),
        (lambda a: a[0], VECTOR.astype("f2"), "an array of float16 is not supported"),
        (lambda a: np.sort(1j * a), VECTOR, "numpy.sort' is not supported for complex numbers"),
        (lambda a: 2 * np.sqrt(a), np.ones(3, np.uint8), "float16"),
        (lambda a: np.linspace(0, 1, retstep=True), 1, "this function has no argument 'retstep'"),
        (lambda a: a[0], HostTensor(), "convert it with numpy.asarray"),
        (lambda a: a.sum(int(a[0])), VECTOR, "an axis must be a constant"),
        (lambda a: {[1]: a}, 1, "cannot hold a list"),
        (lambda a: a.keys() == {1}, {1: 2}, "a view of a dict cannot be compared"),
        (lambda a: sorted(a)[0], [1.0, math.nan], "NaN has no place"),
        (lambda a: 1 in a, {math.nan}, "NaN cannot be a key"),
    ],
)
def test_refusals_name_the_cause(function, argument, message):
    with pytest.raises(NotImplementedError, match=message):
        hl.jit(function)(argument)


def test_limits_and_interrupts():
    @hl.jit
    def run_away(which, n):
        def descend(k):
            return descend(k + 1) + 1

        if which == 0:
            return descend(0)
        while n != 0:
            n = n * 3 if which == 1 else -n
        return n

    with pytest.raises(RecursionError):
        run_away(0, 1)
    with pytest.raises(OverflowError, match="64 bits"):
        run_away(1, 1)
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        run_away(2, 1)


@pytest.mark.parametrize("seed", range(3))
def test_random_loops(seed):
    random_loops.compare(seed)


def test_a_signature_gives_whole_rows():
    @hl.vectorize(signature="(n),()->(n)")
    def smooth(series, weight, result):
        level = series[0]
        for i in range(len(series)):
            result[i] = level = level + weight * (series[i] - level)

    expected = np.empty((2, *MATRIX.shape))
    for k, i in np.ndindex(2, len(MATRIX)):
        smooth.__wrapped__(MATRIX[i], (0.25, 0.5)[k], expected[k, i])
    assert (smooth(MATRIX, [[0.25], [0.5]]) == expected).all()

    def split(row):
        return row[1:] - row[0], row.argmax()

    ours, theirs = (
        vectorize(split, signature="(n)->(m),()")(MATRIX) for vectorize in (hl.vectorize, np.vectorize)
    )
    assert difference(ours, theirs, "the result") is None
    with pytest.raises(ValueError, match="core dimensions"):
        smooth(1.0, 1.0)


@pytest.mark.parametrize("prefix", ["", "nan"])
def test_reductions_of_a_vectorized_function(prefix):
    gap = hl.vectorize(lambda x, y: abs(x - y) if x < 1.5 else math.nan)
    for name in ("sum", "mean", "min", "max", "argmin", "argmax"):
        expected = getattr(np, prefix + name)(gap(MATRIX, 0.5), axis=1)
        np.testing.assert_allclose(getattr(gap, prefix + name)(MATRIX, 0.5, axis=1), expected, strict=True)


def test_reductions_of_a_vectorized_function_keep_their_types():
    tests = hl.vectorize(lambda x: (x > 0, int(4 * x)))
    signs, wholes = tests(LONG)
    assert difference(tests.max(LONG), (signs.max(), wholes.max()), "max") is None
    assert difference(tests.mean(LONG), (signs.mean(), wholes.mean()), "mean") is None


def test_work_for_each_cell_is_done_once():
    def step(level, t, z):
        return level / 2 + (t / math.sqrt(z) if t > 0 else 1 / z)

    times, cells = VECTOR[:, None], np.abs(LONG[:70])
    term = hl.vectorize(lambda t, z: t / math.sqrt(z) if t > 0 else 1 / z)
    terms = term(times, cells)
    np.testing.assert_allclose(term.accumulate(times, cells), np.cumsum(terms, axis=0))
    np.testing.assert_allclose(term.accumulate(times, cells, axis=1), np.cumsum(terms, axis=1))
    levels = list(itertools.accumulate(terms, lambda level, added: level / 2 + added))
    np.testing.assert_allclose(hl.scan(step, 0.0, times, cells), levels)
