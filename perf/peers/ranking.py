"""Ranking from implicit feedback, beside the `implicit` package's alternating least squares.

The interactions are made up: each user draws items from four of 100 topics, or by popularity alone.
HOTLOOP_INTERACTIONS sets another number of them than 10 million.
"""

from __future__ import annotations

import functools
import os
import re
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import hotloop as hl

from .harness import OURS, Race, row

SIZE = int(float(os.environ.get("HOTLOOP_INTERACTIONS", "1e7")))
RANK = 64
# The best for `implicit` of a small grid. Its weights are our 1 + confidence.
ALPHA, REGULARIZATION = 4.0, 30.0


class Clicks(NamedTuple):
    train: tuple[NDArray[np.int32], NDArray[np.int32]]
    matrix: Any  # The same pairs, as `implicit` takes them.
    test_users: NDArray[np.int32]
    test: Any  # A row for each of the test users.


@functools.cache
def clicks(size: int) -> Clicks:
    from scipy.sparse import csr_matrix

    rng = np.random.default_rng(0)
    user_count, item_count = (int(count * (size / 1e7) ** 0.5) for count in (70_000, 10_700))
    fame = (np.arange(item_count) + 0.004 * item_count) ** -0.85
    topics = np.vstack([fame, fame * rng.lognormal(0, 2, (100, item_count))])
    # Each topic is a table with its items in proportion to their weights.
    spots = (np.arange(1 << 16) + 0.5) / (1 << 16)
    tables = np.array([np.searchsorted(np.cumsum(weights / weights.sum()), spots) for weights in topics])
    tastes = rng.integers(1, 101, (user_count, 5)) * (np.arange(5) > 0)
    activity = 20 + rng.lognormal(4.2, 1.1, user_count).clip(0, item_count / 3)
    users = np.repeat(np.arange(user_count), (activity * 1.5 * size / activity.sum()).astype(int))
    items = tables[tastes[users, rng.integers(5, size=len(users))], rng.integers(1 << 16, size=len(users))]
    distinct = csr_matrix((np.ones(len(users), bool), (users, items))).tocoo()
    order = rng.permutation(distinct.nnz)
    users, items = distinct.row[order], distinct.col[order]

    is_test = (users < 2000) & (rng.random(len(users)) < 0.2)
    train = users[~is_test][:size], items[~is_test][:size]
    assert len(train[0]) == size
    matrix = csr_matrix((np.ones(size, np.float32), train), (user_count, item_count))
    test = csr_matrix((np.ones(is_test.sum()), (users[is_test], items[is_test])), (2000, item_count))
    test_users = np.flatnonzero(np.diff(test.indptr)).astype(np.int32)
    return Clicks(train, matrix, test_users, test[test_users])


def ndcg(data: Clicks, lists: NDArray[Any]) -> float:
    discounts = 1 / np.log2(np.arange(2, 12))
    hits = data.test[np.arange(len(lists))[:, None], lists].toarray()
    return float(np.mean(hits @ discounts / discounts.cumsum()[np.diff(data.test.indptr).clip(1, 10) - 1]))


def their_model(iterations: int) -> Any:
    import threadpoolctl
    from implicit.cpu.als import AlternatingLeastSquares

    threadpoolctl.threadpool_limits(1, "blas")  # As its documentation asks.
    return AlternatingLeastSquares(
        RANK, REGULARIZATION, ALPHA, iterations=iterations, num_threads=hl.info()["threads"], random_state=0
    )


@functools.cache
def their_fit() -> tuple[float, float, int]:
    """The goal, 99% of the best NDCG in the default 15 iterations; the time to it; the iterations."""
    data, model = clicks(SIZE), their_model(15)
    scores, seconds, scoring = [], [], 0.0
    start = time.perf_counter()

    def record(*_: object) -> None:
        nonlocal scoring
        now = time.perf_counter()
        seconds.append(now - start - scoring)
        scores.append(ndcg(data, model.recommend(data.test_users, data.matrix[data.test_users])[0]))
        scoring += time.perf_counter() - now

    model.fit(data.matrix, show_progress=False, callback=record)
    goal = 0.99 * max(scores)
    first = next(number for number, score in enumerate(scores) if score >= goal)
    return goal, seconds[first], first + 1


def resident_bytes(field: str) -> int:
    found = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text("ascii"))
    assert found
    return 1024 * int(found[1])


def fit(race: Race, **settings: Any) -> None:
    goal, seconds, iterations = their_fit()
    data = clicks(SIZE)
    Path("/proc/self/clear_refs").write_text("5", "ascii")  # Resets the peak.
    before, start = resident_bytes("VmRSS"), time.perf_counter()
    model = hl.MatrixFactorization(RANK, **settings).fit(*data.train)
    race.measured(OURS, time.perf_counter() - start)
    extra = (resident_bytes("VmHWM") - before - model.user_factors.nbytes - model.item_factors.nbytes) / SIZE
    score = ndcg(data, model.recommend(data.test_users).items)
    assert score >= goal, f"NDCG {score:.4f} is short of {goal:.4f}"
    assert extra < 40 or SIZE < 1e7, f"{extra:.0f} bytes an interaction"
    race.measured("implicit", seconds)
    race.note(f"NDCG {score:.4f} in {model.best_epoch} sweeps, {extra:.0f} bytes an interaction")
    race.note(f"implicit {goal:.4f} in {iterations}")
    race.target(2)


row("ranking, 1e7 pairs, rank 64, our tuning included")(fit)
row("ranking, 1e7 pairs, rank 64, settings given")(
    functools.partial(fit, confidence=ALPHA - 1, regularization=REGULARIZATION)
)


@functools.cache
def both_models() -> tuple[hl.MatrixFactorization, Any]:
    """They have the same factors, so that their answers can be compared."""
    data = clicks(SIZE)
    ours = hl.MatrixFactorization(RANK, 2, confidence=ALPHA - 1, regularization=REGULARIZATION).fit(
        *data.train
    )
    theirs = their_model(0)
    theirs.user_factors, theirs.item_factors = ours.user_factors.copy(), ours.item_factors.copy()
    return ours, theirs


def similar_items(race: Race, items: Any) -> None:
    ours, theirs = both_models()
    race.ours(lambda: ours.similar_items(items).scores)
    race.peer("implicit", lambda: theirs.similar_items(items, 11)[1][..., 1:])
    race.target(1)


row("similar_items, top 10 of 10,700 for 1 item")(functools.partial(similar_items, items=7))
row("similar_items, top 10 of 10,700 for 1,000 items")(
    functools.partial(similar_items, items=np.arange(1000))
)


@row("partial_fit, one new pair of a known user")
def update_one_user(race: Race) -> None:
    from scipy.sparse import csr_matrix

    ours, theirs = both_models()
    matrix = clicks(SIZE).matrix
    # Each call is for another user. `implicit` needs the user's whole row, which it is given ready-made.
    users = [np.array([user]) for user in range(3000)]
    item = np.array([matrix.shape[1] - 1])
    rows = [matrix[user] + csr_matrix(([1], ([0], item)), (1, matrix.shape[1]), np.float32) for user in users]
    turns = {"ours": 0, "theirs": 0}

    def update(who: str) -> None:
        turn, turns[who] = turns[who] % len(users), turns[who] + 1
        if who == "ours":
            ours.partial_fit(users[turn], item)
        else:
            theirs.partial_fit_users(users[turn], rows[turn])

    race.check(lambda _: True)
    race.ours(lambda: update("ours"))
    race.peer(
        "implicit",
        lambda: update("theirs"),
        check=lambda _: np.testing.assert_allclose(ours.user_factors[0], theirs.user_factors[0], atol=1e-3),
    )
    race.target(1)
