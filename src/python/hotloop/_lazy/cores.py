"""Shares a worker's cores among the tasks that Dask runs on it at once."""

from __future__ import annotations

import os
import sys
from contextlib import AbstractContextManager, suppress

from .._runtime import threads


def share_of_cores(parallel_tasks: int) -> AbstractContextManager[None]:
    """Limits one of `parallel_tasks` tasks that could all be running to its part of the worker's threads."""
    cores = len(os.sched_getaffinity(0))
    if "distributed" in sys.modules:
        with suppress(ValueError):  # raised outside a worker
            cores = sys.modules["distributed"].get_worker().state.nthreads
    return threads(max(1, cores // parallel_tasks))
