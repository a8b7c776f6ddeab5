"""Each job gives on a GPU what it gives on the CPU, where the other tests hold it to its references."""

import copy
import gc
import json
import math
from pathlib import Path
from unittest import mock

import gpu_loops
import numpy as np
import pytest
import second_memory
from numpy.testing import assert_allclose, assert_array_equal

import hotloop as hl
from hotloop._jit import gpu as jit_gpu

pytestmark = pytest.mark.skipif(not hl.info()["device"], reason="needs a GPU")

RNG = np.random.default_rng(0)
TMEAN = RNG.uniform(5, 30, (203, 597)).astype(np.float32)
LEVEE = Path(__file__).parents[2] / "apps" / "examples" / "levee.json"


class FromHost:
    """NumPy arrays, sent to the GPU by ``device=``."""

    @staticmethod
    def __call__(function, *arrays, **options):
        return function(*arrays, device="cuda", **options)

    @staticmethod
    def fetch(result):
        assert isinstance(result, np.ndarray | np.generic)
        return result


class Resident:
    """CuPy arrays, which take the work with them."""

    def __init__(self):
        self.cupy = pytest.importorskip("cupy")

    def send(self, value):
        return self.cupy.asarray(value) if isinstance(value, np.ndarray) else value

    def __call__(self, function, *arrays, **options):
        return function(*map(self.send, arrays), **{name: self.send(v) for name, v in options.items()})

    def fetch(self, result):
        assert isinstance(result, self.cupy.ndarray)
        return result.get()


@pytest.fixture(params=[FromHost, Resident])
def gpu(request):
    return request.param()


@pytest.fixture
def agree(gpu):
    """``agree(function, *arguments)`` compares the function's result on the GPU with that on the CPU."""

    def compare(function, *arguments, rtol=1e-5, atol=0, **options):
        result = gpu.fetch(gpu(function, *arguments, **options))
        assert_allclose(result, function(*arguments, **options), rtol=rtol, atol=atol, strict=True)

    return compare


@pytest.mark.parametrize("name", ["sum", "mean", "min", "argmax", "nansum", "nanmean", "nanargmin"])
@pytest.mark.parametrize("dtype", [bool, np.int16, np.int64, np.float32, np.float64])
def test_reductions(agree, name, dtype):
    for axis in (None, 0, 1):
        for values in (TMEAN - 6, (TMEAN - 6).T, TMEAN[:, :3]):
            agree(getattr(hl, name), values.astype(dtype), axis=axis, rtol=2e-7)


def test_reductions_report_errors_and_go_on(gpu):
    with pytest.raises(OverflowError):
        gpu(hl.sum, np.full(100_000, 2**50))
    with pytest.raises(ValueError, match="all NaN"):
        gpu(hl.nanargmax, np.full(10, np.nan))
    assert gpu.fetch(gpu(hl.sum, np.full(100_000, 2**40))) == 100_000 * 2**40
    assert gpu.fetch(gpu(hl.sum, np.zeros((0, 3)), axis=0)).tolist() == [0, 0, 0]


@pytest.mark.parametrize("model", ["logistic", "staged", "degree_days"])
@pytest.mark.parametrize("axis", [0, 1])
def test_crop(agree, model, axis):
    tmean = np.ascontiguousarray(TMEAN.T if axis else TMEAN, np.float64)
    options = {"model": model, "axis": axis, "start": RNG.integers(0, 20, 597)}
    if model == "staged":
        options["latitude"] = RNG.uniform(30, 45, 597)
    for output in ("index", "first_day", "final"):
        agree(lambda t, output=output, **o: getattr(hl.crop.develop(t, **o), output), tmean, **options)


def test_crop_in_float32_names_a_bad_temperature(gpu, agree):
    with pytest.raises(ValueError, match="on day 7"):
        gpu(hl.crop.develop, np.where(np.arange(203)[:, None] == 7, np.float32(400), TMEAN))
    agree(lambda t, **options: hl.crop.develop(t, **options).index, TMEAN)


@hl.vectorize
def rate(t, days):
    return max(0, 1 / days / (1 + math.exp(-0.365 * (t - 17.8))))


def test_functions(agree):
    days = RNG.uniform(40, 60, 597).astype(np.float32)
    agree(rate, TMEAN, days)
    agree(rate, np.asfortranarray(TMEAN), days)
    agree(rate.accumulate, TMEAN, days)
    agree(rate.accumulate, TMEAN.ravel(), days[:1], rtol=1e-4)
    agree(rate.sum, TMEAN, days, axis=1)
    agree(hl.sweep, rate, t=TMEAN[0], days=days)


def test_a_function_names_the_element_that_fails(gpu):
    with pytest.raises(ZeroDivisionError, match="300"):
        gpu(hl.vectorize(lambda n: 1000 // n), np.arange(-300, 300))


def test_scan(agree):
    agree(hl.scan, lambda level, rain: min(0.9 * level + rain, 150), 0.0, TMEAN)


@pytest.mark.parametrize("case", gpu_loops.CASES, ids=[case[0].__name__ for case in gpu_loops.CASES])
def test_whole_functions(case):
    (function, calls, launches), send = case, Resident().send
    compiled = hl.jit(function)
    first = [*map(send, calls[0])]
    with mock.patch.object(jit_gpu, "COSTS", second_memory.ALWAYS):
        compiled.check(*first)
    assert compiled._inspect(*first).launches == launches
    for costs in (second_memory.ALWAYS, second_memory.RELUCTANT, jit_gpu.COSTS):
        with mock.patch.object(jit_gpu, "COSTS", costs):
            for arguments in calls:
                compiled.check(*map(send, arguments))


@pytest.mark.parametrize("library", ["cupy", "torch", "jax.numpy"])
def test_a_whole_function_returns_the_kind_that_came(library):
    xp = pytest.importorskip(library)
    given = xp.asarray(TMEAN, device="cuda") if library == "torch" else xp.asarray(TMEAN)
    results = hl.jit(lambda t: (t, t[1:, ::2], t[::-1], (2 * t).T))(given)
    assert results[0] is given
    for result, expected in zip(results, (TMEAN, TMEAN[1:, ::2], TMEAN[::-1], (2 * TMEAN).T), strict=True):
        assert type(result) is type(given)
        assert result.tolist() == expected.tolist()


def test_a_whole_function_writes_to_views_that_overlap():
    @hl.jit
    def mix(source, target):
        for i in range(len(target)):
            target[i] = source[i] / 2 + 1

    for cut in (np.s_[:-1, 1:], np.s_[:, :], np.s_[:-1:2, 1::2], np.s_[::-1, :]):
        expected = TMEAN.ravel().copy()
        given = Resident().send(expected)
        mix(*(given[part] for part in cut))
        mix.__wrapped__(*(expected[part] for part in cut))
        assert_array_equal(given.get(), expected)


def network(recurrent):
    kinds = ["tanh", "sigmoid", "relu", "gauss", "identity"]
    nodes = [{"id": key, "type": "input"} for key in (-1, -2, -3)] + [
        {
            "id": key,
            "type": "hidden" if key else "output",
            "activation": {"name": kinds[key], "custom": False},
            "aggregation": {"name": "max" if key == 3 else "sum", "custom": False},
            "bias": RNG.normal(),
            "response": 1.0,
        }
        for key in range(5)
    ]
    pairs = [(a, b) for b in range(5) for a in range(-3, 5) if a < 0 or a > b or (recurrent and a == b)]
    return {
        "format_version": "1.0",
        "network_type": "recurrent" if recurrent else "feedforward",
        "topology": {"input_keys": [-1, -2, -3], "output_keys": [0]},
        "nodes": nodes,
        "connections": [
            {"from": a, "to": b, "weight": RNG.normal(0, 0.2), "enabled": True} for a, b in pairs
        ],
    }


@pytest.mark.parametrize(("recurrent", "shape"), [(False, (5001,)), (True, (70,)), (True, (37, 20))])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_neat(agree, recurrent, shape, dtype):
    population = hl.neat.Population.from_json([network(recurrent) for _ in range(7)])
    x, y = RNG.normal(size=(*shape, 3)).astype(dtype), RNG.normal(size=shape).astype(dtype)
    agree(population.activate, x, atol=1e-5)
    agree(population.loss, x, y, "mse")
    agree(population.loss, x, y, "mae", weights=np.abs(y))

    def second_step(observations, **options):
        population.reset()
        population.step(observations, **options)
        return population.step(observations, **options)

    agree(second_step, RNG.normal(size=(7, 70, 3)).astype(dtype), atol=1e-5)


def test_neat_episodes(agree):
    def drift(state, action):
        return (state[1], state[2], state[0] + action[0]), state[0], abs(state[0]) > 2

    def play(starts, **options):
        return population.play(hl.neat.Environment(drift, starts, steps=9), **options)

    population = hl.neat.Population.from_json([network(True) for _ in range(7)])
    agree(play, RNG.normal(size=(70, 3)), atol=1e-9)


def test_factorization(gpu):
    users, items = RNG.integers(0, 300, 20_000), RNG.integers(0, 200, 20_000)
    ratings = (RNG.normal(size=(300, 3))[users] * RNG.normal(size=(200, 3))[items]).sum(1)

    def fit(*triples, device=None):
        return hl.MatrixFactorization(rank=8, device=device).fit(*triples)

    def score(method, *arguments, device=None, **options):
        twin = copy.deepcopy(model)
        twin.device = device
        return getattr(twin, method)(*arguments, **options)

    model = gpu(fit, users[:18_000], items[:18_000], ratings[:18_000])
    predicted = gpu.fetch(gpu(score, "predict", users[18_000:], items[18_000:]))
    assert np.sqrt(np.mean((predicted - ratings[18_000:]) ** 2)) < 0.25 * ratings.std()
    assert_allclose(predicted, score("predict", users[18_000:], items[18_000:]), atol=1e-5)
    model.fit_ranking()
    best = gpu(score, "recommend", users[:50], 5)
    assert_allclose(best.scores, score("recommend", users[:50], 5).scores, atol=1e-5)
    newcomers = users[:500] + 1000, items[:500], ratings[:500]
    folded = gpu(score, "fold_in", *newcomers)
    assert_allclose(folded.user_factors, score("fold_in", *newcomers).user_factors, atol=1e-4)


def test_ranking(gpu):
    users = RNG.integers(0, 300, 5000)
    items = RNG.integers(0, 25, 5000) * 4 + users % 4

    def fit(*pairs, device=None):
        return hl.MatrixFactorization(rank=40, device=device).fit(*pairs).partial_fit([0, 1], [4, 101])

    model = gpu(fit, users[:4000], items[:4000])
    assert model.evaluate(users[4000:], items[4000:], n=20).recall > 0.8
    assert np.mean(model.similar_items(np.arange(100), 1).items[:, 0] % 4 == np.arange(100) % 4) > 0.9


@pytest.mark.parametrize("method", ["janbu_corrected", "bishop", "spencer"])
def test_slope_circles(agree, method):
    circle = hl.slope.analyze(LEVEE, method).circle
    circles = np.array(tuple(circle)) + RNG.normal(0, 0.5, (700, 3))
    assert np.isfinite(hl.slope.factors_of_safety(LEVEE, circles, method)).sum() > 300
    agree(hl.slope.factors_of_safety, LEVEE, circles, method)


def test_slope_search():
    on_cpu, on_gpu = (hl.slope.analyze(LEVEE, device=device) for device in ("cpu", "cuda"))
    assert on_gpu.factor_of_safety == pytest.approx(on_cpu.factor_of_safety, rel=1e-3)


def test_a_result_keeps_its_memory_while_others_come_and_go():
    cupy = pytest.importorskip("cupy")
    given = cupy.asarray(TMEAN)
    kept = hl.max(given, axis=0)[::2]
    for _ in range(5):
        gc.collect()
        hl.min(given, axis=0)
    assert_array_equal(kept.get(), TMEAN.max(0)[::2])


def test_the_command(command, tmp_path):
    np.save(tmp_path / "t.npy", TMEAN)
    total = json.loads(command("sum", tmp_path / "t.npy", "--device", "cuda", "--json").stdout)["sum"]
    assert total == pytest.approx(TMEAN.sum(dtype=float), rel=2e-7)
    command("crop", tmp_path / "t.npy", "--device", "cuda", "-o", tmp_path / "index.npy")
    assert_allclose(np.load(tmp_path / "index.npy"), hl.crop.develop(TMEAN).index, rtol=1e-5)
    command("map", "x * x + 1", f"x={tmp_path / 't.npy'}", "--device", "cuda", "-o", tmp_path / "y.npy")
    assert_array_equal(np.load(tmp_path / "y.npy"), TMEAN * TMEAN + 1)
