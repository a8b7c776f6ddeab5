"""Matrix factorization: the time to a test RMSE, set-up included, and the time to recommend.

The CPU rows use the data of ratings/make_ratings.py in HOTLOOP_REFERENCE_DIR. HOTLOOP_RATINGS may name the
PREFIX of files that it has already written. LIBMF is its mf-train, built with AVX and OpenMP, from
HOTLOOP_MF_TRAIN or the PATH.
"""

from __future__ import annotations

import atexit
import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import hotloop as hl

from .harness import Race, row

GOAL = 0.773
MOST_EPOCHS = 20
LIBMF_PENALTIES = {32: 0.025, 128: 0.035}
# The largest step that reaches the goal is the quickest. 0.15 overfits first, and 0.1 does in some runs.
LIBMF_STEPS = (0.1, 0.07)


class Triples(NamedTuple):
    users: NDArray[np.int32]
    items: NDArray[np.int32]
    ratings: NDArray[np.float32]


@functools.cache
def scratch() -> Path:
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    return Path(folder)


@functools.cache
def prefix() -> str:
    if given := os.environ.get("HOTLOOP_RATINGS"):
        return given
    script = Path(
        os.environ.get("HOTLOOP_REFERENCE_DIR", "../shared/reference"), "ratings", "make_ratings.py"
    )
    if not script.exists():
        raise ModuleNotFoundError(f"no {script}")
    subprocess.run([sys.executable, script, scratch() / "ratings"], check=True, stdout=subprocess.DEVNULL)
    return str(scratch() / "ratings")


@functools.cache
def part(name: str) -> Triples:
    table = np.loadtxt(f"{prefix()}.{name}.txt", dtype="i4,i4,f4")
    return Triples(*(np.ascontiguousarray(table[field]) for field in ("f0", "f1", "f2")))


def fewest_epochs(score_after: Callable[[int], float], goal: float = GOAL) -> int:
    return next(epochs for epochs in range(1, MOST_EPOCHS) if score_after(epochs) <= goal)


@functools.cache
def our_epochs(rank: int) -> int:
    return fewest_epochs(
        lambda epochs: hl.MatrixFactorization(rank, epochs).fit(part("train")).rmse(part("test"))
    )


def enter_ours(race: Race, rank: int) -> None:
    model = hl.MatrixFactorization(rank, our_epochs(rank))
    race.ours(lambda: model.fit(part("train")), check=lambda fitted: fitted.rmse(part("test")) <= GOAL)
    race.note(f"{model.epochs} epochs")


def libmf_lines(*arguments: object) -> Iterator[tuple[float, list[str]]]:
    """Each line that mf-train prints with the time since its start, and at last the time of its exit."""
    program = os.environ.get("HOTLOOP_MF_TRAIN") or shutil.which("mf-train")
    if not program:
        raise ModuleNotFoundError("no mf-train on the PATH or in HOTLOOP_MF_TRAIN")
    command = [program, "-s", hl.info()["threads"], *arguments, scratch() / "libmf.model"]
    start = time.perf_counter()
    with subprocess.Popen([*map(str, command)], stdout=subprocess.PIPE, text=True) as process:
        try:
            for line in process.stdout or ():
                yield time.perf_counter() - start, line.split()
            process.wait()
            yield time.perf_counter() - start, []
        finally:
            process.kill()


def libmf_iterations(settings: list[Any]) -> int | None:
    files = "-p", f"{prefix()}.test.txt", f"{prefix()}.train.txt"
    for _, words in libmf_lines(*settings, "-t", MOST_EPOCHS, *files):
        if words and words[0].isdigit() and float(words[2]) <= GOAL:
            return int(words[0]) + 1
    return None


@functools.cache
def libmf_seconds(rank: int) -> tuple[float, float, int]:
    """The time to the goal without reading and writing, the time with them, and the iterations."""
    train = f"{prefix()}.train.txt"
    candidates = (["-k", rank, "-l2", LIBMF_PENALTIES[rank], "-r", step] for step in LIBMF_STEPS)
    settings, iterations = next((tried, count) for tried in candidates if (count := libmf_iterations(tried)))
    *_, (trained, _), (finished, _) = libmf_lines(*settings, "-t", iterations, train)
    # Given as the validation set beside a single rating, the file is read and hardly used.
    (scratch() / "one.txt").write_text("0 0 1\n", "ascii")
    reading, _ = next(libmf_lines("-t", 1, "-p", train, scratch() / "one.txt"))
    return trained - reading, finished, iterations


def against_libmf(rank: int, ratio: float, race: Race) -> None:
    seconds, _, iterations = libmf_seconds(rank)
    enter_ours(race, rank)
    race.measured("LIBMF", seconds)
    race.note(f"LIBMF {iterations}")
    race.target(ratio)


row("factorize, 9e6 ratings, rank 32, LIBMF")(functools.partial(against_libmf, 32, 3))
row("factorize, 9e6 ratings, rank 128, LIBMF")(functools.partial(against_libmf, 128, 2))


@row("factorize, rank 32, text file to model, LIBMF")
def from_text(race: Race) -> None:
    race.measured("LIBMF", libmf_seconds(32)[1])
    path = scratch() / "ratings.model"
    command = [sys.executable, "-m", "hotloop", "factorize", f"{prefix()}.train.txt", "-o", str(path)]
    command += ["--device", "cpu", "--epochs", str(our_epochs(32)), "--json"]
    race.ours(
        lambda: json.loads(subprocess.run(command, check=True, capture_output=True).stdout),
        check=lambda _: hl.MatrixFactorization.load(path).rmse(part("test")) <= GOAL,
    )
    race.target(4)


def starting_model(train: Triples, rank: int) -> list[NDArray[np.float32]]:
    """P, Q and the two sides' biases."""
    rng = np.random.default_rng(1)
    sizes = [int(ids.max()) + 1 for ids in train[:2]]
    spread = np.float32(0.28 / rank**0.5)
    factors = [spread * rng.standard_normal((size, rank), dtype=np.float32) for size in sizes]
    return factors + [np.zeros(size, np.float32) for size in sizes]


def plain_rmse(model: list[Any], train: Triples, test: Triples) -> float:
    p, q, user_biases, item_biases = model
    guess = train.ratings.mean(dtype=float) + user_biases[test.users] + item_biases[test.items]
    guess += np.einsum("nk,nk->n", p[test.users], q[test.items])
    return float(
        np.sqrt(np.mean((np.clip(guess, train.ratings.min(), train.ratings.max()) - test.ratings) ** 2))
    )


@row("factorize, 9e6 ratings, rank 32, Numba Hogwild")
def against_numba(race: Race) -> None:
    import numba

    @numba.njit(parallel=True, fastmath=True)  # type: ignore[untyped-decorator, unused-ignore]
    def sweep(data: Any, p: Any, q: Any, user_biases: Any, item_biases: Any, mean: Any, rate: Any) -> None:
        penalty = np.float32(0.04)
        users, items, ratings = data
        for n in numba.prange(len(ratings)):
            u, i = np.uint32(users[n]), np.uint32(items[n])
            error = ratings[n] - mean - user_biases[u] - item_biases[i]
            for k in range(p.shape[1]):
                error -= p[u, k] * q[i, k]
            user_biases[u] += rate * (error - penalty * user_biases[u])
            item_biases[i] += rate * (error - penalty * item_biases[i])
            for k in range(p.shape[1]):
                p_k, q_k = p[u, k], q[i, k]
                p[u, k] = p_k + rate * (error * q_k - penalty * p_k)
                q[i, k] = q_k + rate * (error * p_k - penalty * q_k)

    train, test = part("train"), part("test")

    def epochs() -> Iterator[list[Any]]:
        model, mean = starting_model(train, 32), np.float32(train.ratings.mean(dtype=float))
        for epoch in range(MOST_EPOCHS):
            sweep(tuple(train), *model, mean, np.float32(0.03 * 0.9**epoch))
            yield model

    needed = next(n for n, model in enumerate(epochs()) if plain_rmse(model, train, test) <= GOAL)
    enter_ours(race, 32)
    race.peer(
        "Numba Hogwild",
        lambda: next(model for n, model in enumerate(epochs()) if n == needed),
        check=lambda model: plain_rmse(model, train, test) <= GOAL + 0.001,  # No two runs are alike.
        once=True,
    )
    race.note(f"Numba {needed + 1}")
    race.target(2)


@row("factorize, MovieLens small, Surprise tuned")
def against_surprise(race: Race) -> None:
    import pandas as pd
    import surprise

    folder = Path(os.environ.get("HOTLOOP_REFERENCE_DIR", "../shared/reference"), "ratings")
    if not folder.exists():
        raise ModuleNotFoundError(f"no {folder}")
    train, test = (pd.read_csv(folder / name) for name in ("train.csv", "test.csv"))
    ours = hl.MatrixFactorization().fit(train).rmse(test)

    def svd() -> Any:
        data = surprise.Dataset.load_from_df(
            train, surprise.Reader(rating_scale=(0.5, 5))
        ).build_full_trainset()
        return surprise.SVD(50, 60, lr_all=0.01, reg_all=0.05, init_std_dev=0.02, random_state=0).fit(data)

    def is_no_better(model: Any) -> bool:
        theirs = surprise.accuracy.rmse(model.test(test.itertuples(index=False)), verbose=False)
        race.note(f"test RMSE {ours:.4f}, Surprise {theirs:.4f}")
        return bool(ours <= theirs < 0.87)

    race.ours(lambda: hl.MatrixFactorization().fit(train), check=lambda model: model.rmse(test) <= 0.855)
    race.peer("Surprise", svd, check=is_no_better, once=True)
    race.target(2)


def planted(users: int, items: int, count: int) -> Triples:
    """Skewed pairs, which may repeat, with biases, rank 8 and noise of 0.75."""
    rng = np.random.default_rng(0)
    p, q = (rng.standard_normal((9, size), np.float32) for size in (users, items))
    draws = rng.random((2, count), np.float32)
    u, i = (
        (x * (0.2 + 0.8 * x) * (size - 1)).astype(np.int32)
        for x, size in zip(draws, (users, items), strict=True)
    )
    ratings = 3.5 + 0.4 * (p[8, u] + q[8, i]) + 0.75 * rng.standard_normal(count, np.float32)
    for k in range(8):
        ratings += 0.18 * p[k, u] * q[k, i]
    return Triples(u, i, ratings)


def recommend(race: Race, count: int, top: int, target: float) -> None:
    model = hl.MatrixFactorization(epochs=3).fit(planted(20_000, 10_700, 2_000_000))
    users, p, q = model.users[:count], model.user_factors[:count], model.item_factors
    user_biases, item_biases = model.user_biases[:count, None], model.item_biases

    def with_numpy() -> NDArray[Any]:
        best = []
        for first in range(0, len(users), 250):
            scores = p[first : first + 250] @ q.T
            scores += item_biases
            scores.partition(-top)
            best.append(np.sort(scores[:, -top:])[:, ::-1])
        return np.concatenate(best) + user_biases + model.mean

    def with_ids() -> NDArray[Any]:
        scores = p @ q.T + item_biases
        best = scores.argpartition(-top)[:, -top:]
        items = np.take_along_axis(best, np.take_along_axis(scores, best, 1).argsort()[:, ::-1], 1)
        return np.take_along_axis(scores, items, 1) + user_biases + model.mean

    race.ours(lambda: model.recommend(users, top, include_rated=True, by="rating").scores)
    # A long list is mostly sorting, so a peer that keeps no ids would skip the work.
    race.peer(*(("NumPy (BLAS)", with_ids) if top > 10 else ("NumPy (BLAS), no ids", with_numpy)))
    race.target(target)


for count, top, target in ((20_000, 10, 2), (1, 10, 1), (500, 1000, 1)):
    title = f"recommend, top {top:,} of 10,700 for {count:,} user{'s' * (count > 1)}"
    row(title)(functools.partial(recommend, count=count, top=top, target=target))


@row("predict, a grid of 500 users by 10,700 items")
def predict_grid(race: Race) -> None:
    model = hl.MatrixFactorization(epochs=3).fit(planted(20_000, 10_700, 2_000_000))
    users, p, q = model.users[:500, None], model.user_factors[:500], model.item_factors
    user_biases, item_biases = model.user_biases[:500, None], model.item_biases
    race.ours(lambda: model.predict(users, model.items, clip=False))
    race.peer("NumPy (BLAS), no ids", lambda: p @ q.T + item_biases + (user_biases + model.mean))
    race.target(1)


@row("matrix_factorization, 1000 x 800, K 10, 20 steps")
def textbook(race: Race) -> None:
    import numba

    @numba.njit(fastmath=True)  # type: ignore[untyped-decorator, unused-ignore]
    def triple_loop(r: Any, p: Any, q: Any, alpha: float, beta: float) -> float:
        loss = 0.0
        for _ in range(20):
            loss = 0.0
            for updating in (True, False):
                for i, j in np.ndindex(r.shape):
                    if r[i, j] == 0:
                        continue
                    error = r[i, j]
                    for k in range(p.shape[1]):
                        error -= p[i, k] * q[j, k]
                    for k in range(p.shape[1]):
                        p_k, q_k = p[i, k], q[j, k]
                        if updating:
                            p[i, k] += alpha * (2 * error * q_k - beta * p_k)
                            q[j, k] += alpha * (2 * error * p_k - beta * q_k)
                        else:
                            loss += beta / 2 * (p_k * p_k + q_k * q_k)
                    loss += 0 if updating else error * error
        return loss

    rng = np.random.default_rng(0)
    r = rng.integers(1, 6, (1000, 800)) * (rng.random((1000, 800)) < 0.3).astype(float)
    p, q = rng.random((1000, 10)), rng.random((800, 10))
    race.ours(lambda: hl.matrix_factorization(r, p, q, 10, maxsteps=20)[2])
    race.peer("Numba", lambda: triple_loop(r, p.copy(), q.copy(), 0.0002, 0.02))
    race.target(2)
