"""Matrix factorization on a GPU: the time to the CPU's RMSE in the Netflix shape, and to recommend."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import hotloop as hl

from .factorize import MOST_EPOCHS, Triples, fewest_epochs, plain_rmse, planted, starting_model
from .harness import Race, on_host, row

RANK = 128
RATINGS = 99_000_000
PENALTY = 0.03

# Trains, and after each epoch yields P, Q and the biases, once the GPU is done with them.
Epochs = Callable[[Triples], Iterator[list[Any]]]


@functools.cache
def netflix() -> tuple[Triples, Triples, float]:
    """Training and test ratings, and the RMSE to reach: within 0.5% of five epochs on the CPU."""
    data = planted(480_189, 17_770, RATINGS + 500_000)
    train, test = Triples(*(a[:RATINGS] for a in data)), Triples(*(a[RATINGS:] for a in data))
    return train, test, 1.005 * hl.MatrixFactorization(RANK, 5, device="cpu").fit(train).rmse(test)


def fit(epochs: int) -> hl.MatrixFactorization:
    return hl.MatrixFactorization(RANK, epochs, device="cuda").fit(netflix()[0])


def torch_epochs(train: Triples) -> Iterator[list[Any]]:
    import torch

    model = [torch.from_numpy(array).cuda() for array in starting_model(train, RANK)]
    p, q, user_biases, item_biases = model
    users, items, ratings = (torch.from_numpy(array).cuda() for array in train)
    ratings = ratings - ratings.mean()
    for epoch in range(MOST_EPOCHS):
        rate = 0.015 * 0.9**epoch
        for u, i, rating in zip(users.split(32768), items.split(32768), ratings.split(32768), strict=True):
            p_u, q_i = p[u], q[i]
            error = rating - user_biases[u] - item_biases[i] - (p_u * q_i).sum(1)
            p.index_add_(0, u, error[:, None] * q_i - PENALTY * p_u, alpha=rate)
            q.index_add_(0, i, error[:, None] * p_u - PENALTY * q_i, alpha=rate)
            user_biases.index_add_(0, u, error, alpha=rate)
            item_biases.index_add_(0, i, error, alpha=rate)
        torch.cuda.synchronize()
        yield model


@functools.cache
def hogwild_kernel() -> Any:
    from numba import cuda

    def sweep(users: Any, items: Any, ratings: Any, p: Any, q: Any, b_u: Any, b_i: Any, rate: Any) -> None:
        lane, penalty = cuda.laneid, np.float32(PENALTY)
        for n in range(cuda.grid(1) // 32, len(ratings), cuda.gridsize(1) // 32):
            u, i = users[n], items[n]
            dot = np.float32(0)
            for k in range(lane, RANK, 32):
                dot += p[u, k] * q[i, k]
            for distance in (16, 8, 4, 2, 1):
                dot += cuda.shfl_xor_sync(0xFFFFFFFF, dot, distance)
            error = ratings[n] - b_u[u] - b_i[i] - dot
            for k in range(lane, RANK, 32):
                p_k, q_k = p[u, k], q[i, k]
                p[u, k] = p_k + rate * (error * q_k - penalty * p_k)
                q[i, k] = q_k + rate * (error * p_k - penalty * q_k)
            if lane == 0:
                b_u[u] += rate * error
                b_i[i] += rate * error

    return cuda.jit(sweep, fastmath=True)


def numba_epochs(train: Triples) -> Iterator[list[Any]]:
    from numba import cuda

    model = [cuda.to_device(array) for array in starting_model(train, RANK)]
    centred = train.ratings - np.float32(train.ratings.mean(dtype=float))
    data = [cuda.to_device(array) for array in (train.users, train.items, centred)]
    for epoch in range(MOST_EPOCHS):
        hogwild_kernel()[1024, 128](*data, *model, np.float32(0.03 * 0.9**epoch))
        cuda.synchronize()
        yield model


def enter_peer(race: Race, name: str, epochs: Epochs) -> None:
    """Scoring is not timed. A peer that never reaches the goal is entered with the time of all its epochs."""
    train, test, goal = netflix()
    next(epochs(Triples(*(array[:100_000] for array in train))))
    seconds, score, start = 0.0, np.inf, time.perf_counter()
    for model in epochs(train):
        seconds += time.perf_counter() - start
        if (score := plain_rmse([on_host(array) for array in model], train, test)) <= goal:
            break
        start = time.perf_counter()
    race.measured(name, seconds)
    race.note(f"{name} RMSE {score:.4f}")


@row("factorize, Netflix shape, rank 128, to the CPU's RMSE", gpu=True)
def time_to_rmse(race: Race) -> None:
    _, test, goal = netflix()
    epochs = fewest_epochs(lambda count: fit(count).rmse(test), goal)
    race.ours(lambda: fit(epochs), check=lambda model: model.rmse(test) <= goal)
    race.note(f"{epochs} epochs to {goal:.4f}")
    for name, peer in (("PyTorch", torch_epochs), ("numba-cuda Hogwild", numba_epochs)):
        with race.unless_broken(name):
            enter_peer(race, name, peer)
    race.target(5)


@row("factorize, Netflix shape, rank 128, one epoch", gpu=True)
def one_epoch(race: Race) -> None:
    _, test, goal = netflix()
    ends: list[float] = []
    with hl.progress(lambda _task, _fraction, note: ends.append(time.perf_counter()) if note else None):
        model = fit(12)
    assert model.rmse(test) <= goal
    race.measured("hotloop", float(np.median(np.diff(ends))))
    race.measured("2e9 updates/s", RATINGS / 2e9, role="limit")
    race.target(1, "2e9 updates/s")


def recommend(race: Race, count: int) -> None:
    model = hl.MatrixFactorization(epochs=3, device="cuda").fit(planted(50_001, 20_001, 5_000_000))
    users = model.users[:count]
    race.ours(lambda: model.recommend(users, include_rated=True, by="rating").scores)
    with race.unless_broken("PyTorch"):
        import torch

        arrays = model.user_factors[:count], model.item_factors, model.user_biases[:count], model.item_biases
        p, q, user_biases, item_biases = (torch.tensor(array, device="cuda") for array in arrays)
        mean = model.mean

        def product_and_topk() -> Any:
            scores, items = torch.addmm(item_biases, p, q.T).topk(10)
            items.cpu()  # hotloop brings both to the host too.
            return (scores + user_biases[:, None] + mean).cpu().numpy()

        race.peer("PyTorch", product_and_topk)
    race.target(0.95)


for count in (50_000, 1):
    title = f"recommend, top 10 of 20,000 for {count:,} user{'s' * (count > 1)}"
    row(title, gpu=True)(functools.partial(recommend, count=count))
