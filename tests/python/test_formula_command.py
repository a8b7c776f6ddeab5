"""`hotloop map` and `hotloop sweep`."""

import json

import numpy as np
from numpy.testing import assert_array_equal

import hotloop as hl

DEGREES = "max(0, (tmin + tmax) / 2 - base)"


def test_map_takes_columns_by_name(command, tmp_path):
    (tmp_path / "w.csv").write_text("\ufeffdate;Tmax;Tmin\r\n2020-05-01;20,5;10,5\r\n2020-05-02;9;1\r\n")
    assert command("map", DEGREES, "w.csv", "base=10", cwd=tmp_path).stdout == "result\n5.5\n0\n"
    named = command("map", DEGREES, "tmin=w.csv:3", "tmax=w.csv:tmax", "base=10", "--json", cwd=tmp_path)
    assert json.loads(named.stdout)["result"] == [5.5, 0]
    summed = command("map", DEGREES, "w.csv", "base=0", "--accumulate", "0", cwd=tmp_path)
    assert summed.stdout == "result\n15.5\n20.5\n"


def test_map_streams_with_the_bits_that_memory_gives(command, tmp_path):
    formula = "r = 1 / (1 + exp(-x * (t - 17))); r, 1 - r"
    rng = np.random.default_rng(0)
    t, x = np.asfortranarray(30 * rng.random((1500, 4001), np.float32)), rng.random(4001, np.float32)
    np.save(tmp_path / "t.npy", t)
    np.save(tmp_path / "x.npy", x)
    command("map", formula, "t.npy", "x=x.npy", "-o", "r.npy", cwd=tmp_path)
    assert_array_equal(np.load(tmp_path / "r.npy"), np.stack(hl.vectorize(formula)(x, t), -1), strict=True)


def test_sweep_writes_rows_a_grid_or_json(command, tmp_path):
    arguments = "sweep", "a * b + c", "b=0.1:0.3:0.1", "c=1", "a=10,20"
    rows = ["b,a,result", "0.1,10,2", "0.1,20,3", "0.2,10,3", "0.2,20,5", "0.3,10,4", "0.3,20,7"]
    assert command(*arguments).stdout.split() == rows
    command(*arguments, "-o", tmp_path / "grid.npy")
    assert_array_equal(np.load(tmp_path / "grid.npy"), [[2, 3], [3, 5], [4, 7]])
    described = json.loads(command(*arguments, "--json").stdout)
    assert described["parameters"] == {"b": [0.1, 0.2, 0.3], "a": [10, 20]}
    assert described["result"] == [[2, 3], [3, 5], [4, 7]]


def test_map_points_out_missing_cells(command):
    done = command("map", "maximum(0, t - 10)", "-", input="day,t\n1,12.5\n2,\n")
    assert done.stdout == "result\n2.5\nnan\n" and "1 cells are missing" in done.stderr
