"""hotloop among threads, signals, forks and other libraries' thread pools: nothing hangs or aborts."""

import importlib.util
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hotloop as hl

# Minutes of work on a few kilobytes.
ENDLESS = np.broadcast_to(np.arange(4096.0), (2**28, 4096))
PRELUDE = "import numpy as np, hotloop as hl; x = np.arange(2_000_000); total = 1_999_999_000_000\n"


class Enough(Exception):
    pass


def stop(*report):
    raise Enough(*report)


def test_ctrl_c_stops_long_work_and_other_threads_run_meanwhile():
    sent = []

    def interrupt():
        sent.append(time.monotonic())
        os.kill(os.getpid(), signal.SIGINT)

    outer = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.1, interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            hl.sum(ENDLESS)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, outer)
    assert time.monotonic() - sent[0] < 1
    assert hl.sum(np.arange(1_000_000)) == 499_999_500_000


def test_a_listener_hears_progress_and_may_cancel():
    with pytest.raises(Enough) as stopped, hl.progress(stop):
        hl.sum(ENDLESS)
    task, fraction, _ = stopped.value.args
    assert task
    assert 0 < fraction < 1


def test_the_progress_line_is_drawn_and_wiped(capsys):
    outer = signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, 0.5)
    try:
        with pytest.raises(Enough), hl.progress():
            hl.sum(ENDLESS)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, outer)
    *_, drawn, wiped, end = capsys.readouterr().err.split("\r")
    assert (drawn[-1], wiped.strip(), end) == ("%", "", "")


def test_calls_from_many_threads():
    grids = [np.random.default_rng(seed).random((300, 1000)) for seed in range(8)] * 8
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda grid: hl.sum(grid, axis=0), grids))
    with hl.threads(1):
        np.testing.assert_array_equal(together, [hl.sum(grid, axis=0) for grid in grids])


def test_forked_children_work_even_while_another_thread_does(fresh_python):
    source = """
import multiprocessing, threading
def work(_): return int(hl.sum(x))
def keep_busy():
    while True: work(0)
assert work(0) == total
threading.Thread(target=keep_busy, daemon=True).start()
for _ in range(3):
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map(work, range(4)) == [total] * 4
print(work(0) == total)
"""
    assert fresh_python(PRELUDE + source).stdout == "True\n"


def test_exit_with_live_results_and_busy_daemon_threads(fresh_python):
    source = """
import sys, threading, time
def short_calls():
    while True: hl.sum(x[:100])
def long_call():
    with hl.progress(lambda *report: None): hl.sum(np.broadcast_to(x[:4096] * 1.0, (2**28, 4096)))
class SlowToDie:
    def __del__(self, sleep=time.sleep): sleep(0.1)
sys.kept = slow, kept = SlowToDie(), hl.sum(x.reshape(1000, -1), axis=0)
for target in (short_calls, long_call):
    threading.Thread(target=target, daemon=True).start()
time.sleep(0.1)
"""
    assert fresh_python(PRELUDE + source).stderr == ""


OPENMP_SETTINGS = ["OMP_NUM_THREADS", "OMP_WAIT_POLICY", "OMP_PROC_BIND", "OMP_PLACES", "GOMP_SPINCOUNT"]
needs_threads = pytest.mark.skipif(
    "openmp" not in hl.info()["backends"] or len(os.sched_getaffinity(0)) < 2,
    reason="needs two cores and OpenMP",
)


def with_settings(**settings):
    """The start of a program whose only OpenMP settings are these. The runtime reads them when it loads."""
    return f"""
import os
for name in {OPENMP_SETTINGS}: os.environ.pop(name, None)
os.environ.update({settings}, OPENBLAS_NUM_THREADS="1")
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
{PRELUDE}"""


@needs_threads
@pytest.mark.parametrize(
    ("settings", "gives_way"),
    [({}, True), ({"OMP_NUM_THREADS": "2"}, False), ({"OMP_WAIT_POLICY": "passive"}, False)],
)
def test_threads_give_way_to_other_processes_unless_the_user_has_chosen(settings, gives_way, fresh_python):
    source = """
import multiprocessing, time
def spin():
    while True: pass
for _ in range(2):
    multiprocessing.get_context("fork").Process(target=spin, daemon=True).start()
def time_of_others():
    before = time.process_time() - time.thread_time()
    end = time.thread_time() + 0.03  # The time of a running thread is added only at the clock's ticks.
    assert all(hl.sum(x) == total for _ in range(20))
    while time.thread_time() < end: hl.sum(x)
    return time.process_time() - time.thread_time() - before
"""
    seconds, tries = (3e-4, 300) if gives_way else (2e-5, 3)
    source += f"print(any(time_of_others() < {seconds} for _ in range({tries})))"
    assert fresh_python(with_settings(**settings) + source).stdout == f"{gives_way}\n"


@needs_threads
def test_small_work_starts_no_threads_and_other_libraries_keep_their_settings(fresh_python):
    source = """
import ctypes
before = len(os.listdir("/proc/self/task")), dict(os.environ)
assert hl.sum(x[:10]) == 45
assert (len(os.listdir("/proc/self/task")), os.environ) == before or hl.info()["device"]
assert hl.sum(x) == total
from hotloop._native import native
print(ctypes.CDLL(native.__file__).omp_get_max_threads(), hl.info()["threads"])
"""
    assert fresh_python(with_settings(OMP_NUM_THREADS="3") + source).stdout == "3 3\n"


RIVALS = {
    "numba": """
import numba
@numba.njit(parallel=True)
def rival(x): return x.sum()
""",
    "torch": """
import torch
def rival(x): return int(torch.from_numpy(x).sum())
""",
}


@pytest.mark.parametrize("library", RIVALS)
@pytest.mark.parametrize("ours_first", [True, False])
def test_import_order(library, ours_first, fresh_python):
    if importlib.util.find_spec(library) is None:
        pytest.skip(f"needs {library}")
    steps = ["assert hl.sum(x) == total\n", RIVALS[library] + "assert rival(x) == total\n"]
    both = "print(all(hl.sum(x) == rival(x) for _ in range(20)))"
    assert fresh_python(PRELUDE + "".join(steps if ours_first else steps[::-1]) + both).stdout == "True\n"
