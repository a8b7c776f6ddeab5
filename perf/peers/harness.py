"""Times hotloop and its peers on the same work, in one run, with every result checked.

Each other module of this folder registers rows:

    from .harness import Race, row

    @row("sum, float32, 2e8")                       # gpu=True puts it in the GPU mode instead
    def large_sum(race: Race) -> None:
        x = make_data()                             # import peers here, so other rows do without them
        race.expect(math.fsum(x), rtol=1e-3)        # default: close to hotloop's own result
        race.ours(lambda: hl.sum(x))
        race.peer("NumPy", x.sum)
        race.limit("read", lambda: read_all(x))     # a hardware bound: unchecked, and not a peer
        race.target(2)                              # twice the best peer
        race.target(0.9, "read")                    # 90% of a named peer or limit

A peer that raises, or whose result is wrong, leaves the race with a note. If hotloop does, the row fails.
"""

from __future__ import annotations

import contextlib
import gc
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

OURS = "hotloop"
ROUNDS = 3  # Entrants take turns, so that a slow spell of the machine falls on all of them.
SHORTEST_SAMPLE = 200e-6  # Quicker calls are timed in batches, to stay clear of the clock's cost.

Check = Callable[[Any], object]
Role = Literal["ours", "peer", "limit"]


@dataclass
class Entrant:
    name: str
    role: Role
    function: Callable[[], Any] | None = None
    check: Check | None = None
    scale: float = 1.0
    once: bool = False
    samples: list[float] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return statistics.median(self.samples) * self.scale


@dataclass(frozen=True)
class Verdict:
    """How many times faster hotloop is than `against`, and how many times it should be."""

    against: str
    seconds: float
    ratio: float
    target: float | None

    @property
    def missed(self) -> bool:
        return self.target is not None and self.ratio < self.target


class WrongResultError(Exception):
    """An entrant's result failed its check, so its time means nothing."""


class Race:
    """One workload: who runs it, what the right result is, and what hotloop has to reach."""

    def __init__(self) -> None:
        self.entrants: dict[str, Entrant] = {}
        self.notes: list[str] = []
        self._targets: list[tuple[float, str | None]] = []
        self._check: Check | None = None

    def ours(self, function: Callable[[], Any], *, check: Check | None = None, once: bool = False) -> None:
        self._enter(Entrant(OURS, "ours", function, check, once=once))

    def peer(
        self,
        name: str,
        function: Callable[[], Any],
        *,
        check: Check | None = None,
        scale: float = 1.0,
        once: bool = False,
    ) -> None:
        """Enter a rival. A slow one may run `once`, with no warm-up, on 1/`scale` of the work."""
        self._enter(Entrant(name, "peer", function, check, scale, once))

    def limit(self, name: str, function: Callable[[], Any], *, scale: float = 1.0) -> None:
        """Enter a yardstick, such as a plain copy of the same bytes."""
        self._enter(Entrant(name, "limit", function, lambda _: None, scale))

    def measured(self, name: str, seconds: float, role: Role = "peer") -> None:
        """Enter a time that the row took and checked itself, or a fixed budget as a "limit"."""
        self._enter(Entrant(name, "ours" if name == OURS else role, samples=[seconds]))

    def check(self, check: Check) -> None:
        """Judge results by `check`, which raises or returns False; an entrant's own check comes first."""
        self._check = check

    def expect(self, expected: Any, *, rtol: float = 1e-5, atol: float = 0.0) -> None:
        self.check(close_to(expected, rtol=rtol, atol=atol))

    def target(self, ratio: float, against: str | None = None) -> None:
        """hotloop should be `ratio` times as fast as the named entrant, by default the best peer."""
        self._targets.append((ratio, against))

    def note(self, text: str) -> None:
        """Add a remark to the table, such as an accuracy or a rate."""
        self.notes.append(text)

    @contextlib.contextmanager
    def unless_broken(self, name: str) -> Iterator[None]:
        """Around the work of the peer `name`, its imports and set-up included."""
        try:
            yield
        except Exception as error:
            self.entrants.pop(name, None)
            self.note(f"{name} LEFT OUT: {' '.join(repr(error).split())[:200]}")

    def run(self, seconds_each: float) -> None:
        for entrant in sorted(self.entrants.values(), key=lambda entrant: entrant.role != "ours"):
            if entrant.function is not None:
                with contextlib.nullcontext() if entrant.role == "ours" else self.unless_broken(entrant.name):
                    self._warm_up_and_check(entrant)
        for _ in range(ROUNDS):
            for entrant in self.entrants.values():
                if entrant.function is not None and not entrant.once:
                    _sample(entrant, seconds_each / ROUNDS)

    def verdicts(self) -> list[Verdict]:
        """One for each target, and always one against the best peer."""
        peers = [entrant for entrant in self.entrants.values() if entrant.role == "peer"]
        best = min(peers, key=lambda peer: peer.seconds).name if peers else None
        targets: list[tuple[float | None, str | None]] = [(r, name or best) for r, name in self._targets]
        if all(name != best for _, name in targets):
            targets.insert(0, (None, best))
        ours = self.entrants[OURS].seconds
        return [
            Verdict(name, self.entrants[name].seconds, self.entrants[name].seconds / ours, ratio)
            for ratio, name in targets
            if name in self.entrants
        ]

    def _enter(self, entrant: Entrant) -> None:
        self.entrants[entrant.name] = entrant

    def _warm_up_and_check(self, entrant: Entrant) -> None:
        assert entrant.function is not None
        start = time.perf_counter()
        result = finished(entrant.function())
        if entrant.once:
            entrant.samples.append(time.perf_counter() - start)
        if self._check is None and entrant.role == "ours":
            self.expect(np.copy(on_host(result)))  # Entrants may share an output array.
        check = entrant.check or self._check
        assert check is not None, "a row needs race.ours(...), race.expect(...) or race.check(...)"
        try:
            passed = check(result)
        except AssertionError as error:
            raise WrongResultError(f"{entrant.name}: {error}") from error
        if passed is not None and not passed:
            raise WrongResultError(f"{entrant.name}: the result failed its check")


@dataclass(frozen=True)
class Row:
    module: str
    title: str
    gpu: bool
    prepare: Callable[[Race], None]


ROWS: list[Row] = []


def row(title: str, *, gpu: bool = False) -> Callable[[Callable[[Race], None]], Callable[[Race], None]]:
    """Register a function that sets up a `Race`. It runs only if the row is chosen."""

    def register(prepare: Callable[[Race], None]) -> Callable[[Race], None]:
        module = getattr(prepare, "func", prepare).__module__  # Sees through functools.partial.
        ROWS.append(Row(module.rpartition(".")[2], title, gpu, prepare))
        return prepare

    return register


def close_to(expected: Any, *, rtol: float = 1e-5, atol: float = 0.0) -> Check:
    """A check that a result, wherever it lives, is close to `expected`."""
    return lambda result: np.testing.assert_allclose(on_host(result), on_host(expected), rtol=rtol, atol=atol)


def on_host(result: Any) -> Any:
    for method in ("copy_to_host", "cpu", "get"):  # numba-cuda, PyTorch, CuPy
        if hasattr(result, "__cuda_array_interface__") and hasattr(result, method):
            return np.asarray(getattr(result, method)())
    return np.asarray(result)


def finished(result: Any) -> Any:
    """Wait for work that a library has only queued."""
    if hasattr(result, "block_until_ready"):
        result.block_until_ready()
    elif "cupy" in sys.modules:
        sys.modules["cupy"].cuda.Device().synchronize()
    return result


def _wait_for_idle_threads() -> None:
    """The previous entrant's threads spin for a while: OpenMP's some milliseconds, OpenBLAS's over 100."""
    for _ in range(100):
        used = time.process_time()
        time.sleep(0.01)
        if time.process_time() - used < 0.001:
            return


def _sample(entrant: Entrant, seconds: float) -> None:
    function = entrant.function
    assert function is not None
    _wait_for_idle_threads()
    deadline = time.perf_counter() + seconds
    batch = 1
    gc.disable()
    try:
        while True:
            start = time.perf_counter()
            for _ in range(batch - 1):
                function()
            finished(function())
            end = time.perf_counter()
            if end - start < SHORTEST_SAMPLE:
                batch *= 2
                continue
            entrant.samples.append((end - start) / batch)
            if end > deadline:
                return
    finally:
        gc.enable()
