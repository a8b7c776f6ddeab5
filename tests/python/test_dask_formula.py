"""A user's function stays lazy over Dask and xarray objects, on one thread or on a cluster of processes."""

import collections
import math
import os
import shutil

import numpy as np
import pytest

import hotloop as hl

da = pytest.importorskip("dask.array")
xr = pytest.importorskip("xarray")

RNG = np.random.default_rng(0)
RAIN = RNG.uniform(0, 9, (50, 6)).astype(np.float32)
CAPACITY = RNG.uniform(5, 20, 6).astype(np.float32)
CHUNKS = ((20, 0, 1, 29), (4, 2))
LEAK = 0.9

Bucket = collections.namedtuple("Bucket", "level spills")


@hl.vectorize
def runoff(rain, capacity, scale=1.0):
    return scale * LEAK * rain / (1 + math.exp(capacity - 2 * rain))


def fill(bucket, rain, capacity):
    level = 0.7 * bucket.level + rain
    return Bucket(min(level, capacity), bucket.spills + (level > capacity))


def assert_same(lazy, expected):
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(lazy.compute(), expected, strict=True)


def test_map_broadcasts_blocks_with_arrays_and_numbers(lazily):
    rain, scale = da.from_array(RAIN, CHUNKS), da.ones(3).sum()
    expected = runoff(RAIN, CAPACITY, scale=3.0)
    assert_same(lazily(runoff, rain, CAPACITY, scale=3.0), expected)
    lazy = lazily(runoff, RAIN, da.from_array(CAPACITY[None], 5), scale=scale)
    assert_same(lazy, runoff(RAIN, CAPACITY, scale=np.float64(3)))
    assert_same(lazily(runoff.sum, rain, CAPACITY, scale=3.0, axis=0), hl.sum(expected, axis=0))


def test_a_table_is_not_cut_into_blocks(lazily):
    look_up, table = hl.vectorize(lambda rain, table: table[int(rain)]), np.arange(10.0) ** 2
    result = lazily(look_up, da.from_array(RAIN, CHUNKS), table)
    np.testing.assert_array_equal(result.compute(), table[RAIN.astype(int)])
    with pytest.raises(TypeError, match="compute that argument"):
        look_up(RAIN, da.from_array(table))


def test_the_function_means_what_it_did_at_the_call(lazily, monkeypatch):
    expected = runoff(RAIN, CAPACITY, scale=3.0)
    result = lazily(runoff, da.from_array(RAIN, CHUNKS), CAPACITY, scale=3.0)
    monkeypatch.setitem(globals(), "LEAK", 0.1)
    assert_same(result, expected)


@pytest.mark.parametrize("axis", [0, -1])
@pytest.mark.usefixtures("thin_blocks")
def test_accumulate_and_scan_go_on_across_chunks(axis, lazily):
    rain = da.from_array(RAIN, CHUNKS)
    assert runoff.accumulate(rain, CAPACITY, axis=axis).chunks == runoff(rain, CAPACITY).chunks
    assert_same(
        lazily(runoff.accumulate, rain, CAPACITY, axis=axis), runoff.accumulate(RAIN, CAPACITY, axis=axis)
    )
    ours = lazily(hl.scan, fill, Bucket(0.0, 0), rain, CAPACITY, axis=axis)
    expected = hl.scan(fill, Bucket(0.0, 0), RAIN, CAPACITY, axis=axis)
    assert_same(ours.level, expected.level)
    assert_same(ours.spills, expected.spills)


def test_xarray_broadcasts_by_name(lazily):
    rain = xr.DataArray(RAIN.T, {"site": list("abcdef"), "time": range(50)})
    capacity, chunked = xr.DataArray(CAPACITY, {"site": rain.site}), rain.chunk(time=7)

    def labelled(values):
        return rain.copy(data=values.T)

    expected = labelled(runoff(RAIN, CAPACITY, scale=3.0))
    xr.testing.assert_identical(runoff(rain, capacity, scale=3.0), expected)
    total = lazily(runoff.sum, chunked, capacity, scale=3.0, axis="time")
    xr.testing.assert_identical(total.compute(), hl.sum(expected, axis="time"))
    sums = lazily(runoff.accumulate, chunked, capacity, axis="time")
    xr.testing.assert_identical(sums.compute(), labelled(runoff.accumulate(RAIN, CAPACITY)))
    levels = lazily(hl.scan, fill, Bucket(capacity / 2, 0), chunked, capacity, axis="time").level
    expected_levels = hl.scan(fill, Bucket(CAPACITY / 2, 0), RAIN, CAPACITY).level
    xr.testing.assert_identical(levels.compute(), labelled(expected_levels))
    with pytest.raises(ValueError, match="align"):
        runoff(rain, capacity[::-1])
    with pytest.raises(TypeError, match="out cannot"):
        runoff(chunked, capacity, out=np.empty(rain.shape))


@pytest.fixture
def compiler_log(tmp_path):
    """A file with a line for each compilation, and the variables that give a process an empty cache."""
    compiler, log = tmp_path / "c++", tmp_path / "log"
    compiler.write_text(
        f'#!/bin/sh\ncase "$*" in *-shared*) echo >> "{log}";; esac\nexec {shutil.which("c++")} "$@"\n'
    )
    compiler.chmod(0o755)
    log.touch()
    return log, {"HOTLOOP_CXX": str(compiler), "HOTLOOP_CACHE_DIR": str(tmp_path / "cache")}


def test_a_cluster_of_worker_processes(compiler_log, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr("hotloop._lazy.chunks._FEWEST_TERMS", 20)  # Some states then go between workers.
    log, environment = compiler_log
    # As under a launcher that leaves the number of threads to each process.
    environment["OMP_NUM_THREADS"] = str(len(os.sched_getaffinity(0)))
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, env=environment, **loopback) as cluster,
        distributed.Client(cluster) as client,
    ):
        rain = da.from_array(RAIN, (10, 1))
        assert_same(runoff.accumulate(rain, CAPACITY), runoff.accumulate(RAIN, CAPACITY))
        client.run(runoff.accumulate, RAIN, CAPACITY)
        assert log.read_text() == "\n"

        assert_same(hl.nanargmax(rain, axis=0), hl.nanargmax(RAIN, axis=0))
        assert_same(hl.crop.develop(3 * rain).index, hl.crop.develop(3 * RAIN).index)

        def threads_of_a_lone_task():
            from hotloop._lazy.cores import share_of_cores

            with share_of_cores(1):
                return hl.info()["threads"]

        assert client.submit(threads_of_a_lone_task).result() == 1

        users, items = np.indices(RAIN.shape).reshape(2, -1)
        model = hl.MatrixFactorization(rank=4, epochs=2).fit(users, items, RAIN.ravel())
        np.testing.assert_array_equal(
            client.submit(model.predict, users, items).result(), model.predict(users, items)
        )
