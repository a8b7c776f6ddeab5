"""The form that `hl.jit` gives a function for GPU arrays, run on the CPU. test_gpu.py runs it on a GPU."""

import importlib.util
import math
import threading
from unittest import mock

import numpy as np
import pytest
import random_loops
import second_memory
from gpu_loops import CASES, LINE, PLANE
from second_memory import ALWAYS, MIXED, RELUCTANT, Elsewhere, sent

import hotloop as hl
from hotloop._jit import gpu

pytestmark = pytest.mark.skipif(bool(hl.info()["device"]), reason="the functors are compiled for the GPU")


@pytest.fixture(autouse=True)
def _second_memory():
    with second_memory.in_use():
        yield


def launches_of(compiled, *arguments):
    """Checks a call, and counts its launches that ran to their end."""
    before = compiled._inspect(*arguments).launches
    compiled.check(*arguments)
    return compiled._inspect(*arguments).launches - before


def check_at_all_costs(function, calls, launches):
    compiled = hl.jit(function)
    assert launches_of(compiled, *sent(calls[0])) == launches
    for costs in (ALWAYS, RELUCTANT, MIXED):
        with second_memory.in_use(costs):
            for arguments in calls:
                compiled.check(*sent(arguments))


@pytest.mark.parametrize("case", CASES, ids=[case[0].__name__ for case in CASES])
def test_does_what_python_does(case):
    check_at_all_costs(*case)


@pytest.mark.parametrize(
    ("name", "launches"), [("line_shapes", 1), ("face_slopes", 1), ("stream_function", 4)]
)
def test_reference_loops(reference_dir, name, launches):
    specification = importlib.util.spec_from_file_location("loops", reference_dir / "functions" / "loops.py")
    loops = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(loops)
    function, make_arguments = loops.CASES[name]
    check_at_all_costs(function, [make_arguments(0)], launches)


@pytest.mark.parametrize(
    ("writer", "costs"), [(random_loops.Writer, RELUCTANT), (random_loops.NestWriter, ALWAYS)]
)
def test_random_loops(writer, costs):
    def for_gpu(function):
        compiled = hl.jit(function)
        return lambda *arguments: compiled(*sent(arguments))

    with second_memory.in_use(costs):
        random_loops.compare(1, writer, for_gpu)


def shifted_sum(source, target):
    for i in range(len(target)):
        target[i] = source[i] + 1
    for i in range(len(target)):
        target[i] += source[i] / 2


@pytest.mark.parametrize("costs", [ALWAYS, RELUCTANT])
def test_arguments_that_overlap(costs):
    compiled = hl.jit(lambda source, target, _on_gpu: shifted_sum(source, target))
    for cut in (np.s_[:-1, 1:], np.s_[:, :], np.s_[:2000, 2000:4000], np.s_[:-1:2, 1::2], np.s_[::-1, :]):
        for place in (sent, list):
            ours, theirs = LINE.copy(), LINE.copy()
            with second_memory.in_use(costs):
                compiled(*place([ours[part] for part in cut]), Elsewhere(LINE))
            shifted_sum(*(theirs[part] for part in cut))
            assert (ours == theirs).all()


def test_what_lies_between_the_elements_is_left_alone():
    both = np.zeros((100, 2))

    def meanwhile(*_, **__):
        both[:, 1] = 7

    @hl.jit
    def count_up(column):
        for i in range(1, len(column)):
            column[i] = column[i - 1] + 1
        print()

    with mock.patch.dict("hotloop._jit.host._FUNCTIONS", print=meanwhile):
        count_up(Elsewhere(both[:, 0]))
    assert both.tolist() == [[i, 7] for i in range(100)]


def test_results_are_of_the_kind_that_came():
    @hl.jit
    def parts(on_gpu, on_host):
        return on_gpu, on_gpu[2:], on_gpu[::-1], on_gpu + on_host, on_host[1:], on_gpu[3]

    given, on_host = Elsewhere(np.arange(40.0)), np.ones(40)
    same, view, reversed_copy, new, host_view, number = parts(given, on_host)
    assert same is given
    assert np.shares_memory(view.values, given.values)
    assert reversed_copy.values.tolist() == given.values[::-1].tolist()
    assert reversed_copy.values.strides == (8,)
    assert new.values.tolist() == list(range(1, 41))
    assert host_view.base is on_host
    assert repr(number) == "np.float64(3.0)"


def test_arrays_in_containers_and_closures():
    weights = Elsewhere(np.arange(40.0))

    @hl.jit
    def advance(state):
        state["level"] += weights
        state["twice"] = 2 * state["level"]

    level = Elsewhere(np.ones(40))
    advance(state := {"level": level})
    assert state["level"] is level
    assert (level.values.tolist(), state["twice"].values.tolist()) == ([*range(1, 41)], [*range(2, 82, 2)])


def test_a_sum_is_compensated_and_repeats():
    @hl.jit
    def add_up(values):
        total = 0.0
        for x in values:
            total += x
        return total

    values = Elsewhere(np.tile(LINE, 40) * 1e8)
    with hl.threads(1):
        alone = add_up(values)
    assert add_up(values) == alone == pytest.approx(math.fsum(values.values), rel=3e-16)
    assert add_up._inspect(values).launches == 2


def test_numpy_warns_once_and_only_of_passes_that_python_reaches():
    @hl.jit
    def logs(values, limit):
        for i in range(len(values)):
            assert i != limit
            values[i] = np.log(values[i])

    with pytest.warns(RuntimeWarning, match="divide by zero") as caught:
        logs(Elsewhere(np.arange(40.0)[::-1].copy()), -1)
    assert len(caught) == 1
    with np.errstate(all="raise"), pytest.raises(AssertionError):
        logs(Elsewhere(np.arange(40.0)[::-1].copy()), 20)
    assert logs._inspect(Elsewhere(np.ones(2)), 0).launches == 1


def test_the_sizes_decide_where_a_loop_runs():
    @hl.jit
    def row_sums(table):
        sums = np.empty(len(table))
        for i in range(len(table)):
            total = 0.0
            for x in table[i]:
                total += x
            sums[i] = total
        return sums

    with second_memory.in_use(MIXED):
        launches = [
            launches_of(row_sums, Elsewhere(np.ones(shape))) for shape in ((2, 2), (900, 40), (3, 9000))
        ]
    assert launches == [0, 1, 3]


def test_threads_share_all_the_loops_of_a_perfect_nest():
    def halve(box):
        total = 0
        for i in range(box.shape[0]):
            for j in range(i, box.shape[1]):
                for k in range(box.shape[2]):
                    box[i, j, k] /= 2
                    total += box[i, j, k]
        return total

    # Three threads, or nine, would leave the GPU to the loops inside.
    with second_memory.in_use(MIXED):
        assert launches_of(hl.jit(halve), Elsewhere(np.ones((3, 3, 5000)))) == 1


def test_explain_says_what_keeps_a_loop_from_the_gpu():
    def loops(a, groups, weights):
        found = []
        for i in range(len(a)):
            a[i] *= weights[0]
        for i in range(1, len(a)):
            a[i] += a[i - 1]
        for i in range(len(a)):
            a[i] = np.random.random()  # noqa: NPY002
        for i in range(len(a)):
            a[i] = weights[i % 2]
        for x in a:
            found.append(x)
        for i in range(len(a)):
            groups[int(a[i])] += 1

    found = hl.jit(loops).explain(Elsewhere(LINE), np.arange(40), [1.0, 2.0])
    assert [loop.on_gpu for loop in found] == [True] + [False] * 5
    assert str(found[0]).endswith("loop on the GPU")
    assert "in order, as a pass may read" in str(found[1])
    for loop, cause in zip(found[2:], ("draws random", "uses a container", "appends", "add to"), strict=True):
        assert cause in str(loop).partition("not on the GPU, as")[2]
    assert not any(
        loop.on_gpu or loop.gpu_obstacle for loop in hl.jit(loops).explain(LINE, np.arange(40), [1.0])
    )


def test_calls_from_several_threads():
    compiled = hl.jit(shifted_sum)
    targets = [np.zeros(len(LINE)) for _ in range(4)]
    threads = [threading.Thread(target=compiled, args=sent([LINE, target])) for target in targets]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert all((target == LINE + 1 + LINE / 2).all() for target in targets)


def test_jax_arrays_are_immutable_and_come_back_as_such(monkeypatch):
    jax = pytest.importorskip("jax")
    monkeypatch.setattr("hotloop._kinds._Jax.gpu", lambda *_: 0)
    monkeypatch.setattr(gpu, "operand_for", np.asarray)

    @hl.jit
    def use(a, how):
        if how == 1:
            a[0, 0] = 1
        elif how == 2:
            a[1:] += 1
        elif how == 3:
            a += 1
        return a[:, ::2], (2 * a).T

    plane = jax.numpy.asarray(PLANE, np.float32)
    for result, expected in zip(use(plane, 0), use.__wrapped__(plane, 0), strict=True):
        assert isinstance(result, jax.Array)
        assert (result == expected).all()
    for how in (1, 2):
        for function in (use, use.__wrapped__):
            with pytest.raises(TypeError, match="immutable"):
                function(plane, how)
    with pytest.raises(NotImplementedError, match=r"write a = a \+ b"):
        use(plane, 3)
    with pytest.raises(NotImplementedError, match="GPU array of float16"):
        use(plane.astype("f2"), 0)
