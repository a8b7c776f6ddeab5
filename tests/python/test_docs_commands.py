"""Every `hotloop` line in the manual's shell examples runs, on small files with the names that it uses.

The keys of each command's JSON are those that the manual lists.
"""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

ROOT = Path(__file__).parents[2]
SHELL_BLOCK = re.compile(r"^```sh\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND_LINE = re.compile(r"^(?:mpirun -n \d+ )?hotloop .*$", re.MULTILINE)


def lines_of(page):
    blocks = SHELL_BLOCK.findall(page.read_text("utf-8"))
    return [shlex.split(line, comments=True) for line in COMMAND_LINE.findall("".join(blocks))]


def save_weather(folder, random):
    dates = pd.date_range("2023-01-01", "2023-12-31")
    coords = {"time": dates, "lat": [35.0, 36.0], "lon": [1.0, 2.0, 3.0]}
    tmean = random.uniform(15, 25, (365, 2, 3))
    for name, offset in {"tas": 0, "tmin": -4, "tmax": 4}.items():
        grid = xr.DataArray(tmean + offset, coords, attrs={"units": "degC"}, name=name)
        grid.to_netcdf(folder / f"{name}.nc")
    for name in ("tmean", "grid", "rain"):
        np.save(folder / name, tmean)
    for name in ("g", "z"):
        np.save(folder / name, np.full((2, 3), 50.0))
    station = pd.DataFrame({"date": dates, "tmin": 12, "tmax": 24, "rain": 1.5, "precipitation": 1.5})
    for name in ("weather", "stations", "ames", "urbana"):
        station.to_csv(folder / f"{name}.csv", index=False)


def save_ratings(folder, random):
    ratings = pd.DataFrame(random.integers(1, [40, 30, 6], (400, 3)), columns=["user", "item", "rating"])
    newcomers = ratings.assign(user=ratings.user + 100)
    tables = {"train": ratings, "test": ratings[:50], "pairs": ratings[["user", "item"]]}
    for name, table in (tables | {"new_ratings": newcomers, "new_users": newcomers[["user"]][:3]}).items():
        table.to_csv(folder / f"{name}.csv", index=False)


def save_networks(folder, random):
    functions = {"activation": "tanh", "aggregation": "sum"}
    node = {role: {"name": name, "custom": False} for role, name in functions.items()}
    network = {
        "network_type": "feedforward",
        "topology": {"input_keys": [-1, -2], "output_keys": [0]},
        "nodes": [node | {"id": 0, "bias": 0, "response": 1}],
        "connections": [{"from": -1, "to": 0, "weight": 0.5}],
    }
    (folder / "winner.json").write_text(json.dumps(network))
    (folder / "networks.jsonl").write_text(2 * f"{json.dumps(network)}\n")
    table = pd.DataFrame(random.normal(size=(20, 3)), columns=["length", "depth", "mass"])
    for name, columns in {"table": table.columns, "inputs": ["length", "depth"], "targets": ["mass"]}.items():
        table[columns].to_csv(folder / f"{name}.csv", index=False)
    np.save(folder / "rows", table[["length", "depth"]])


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(ROOT / "apps" / "examples", tmp_path / "apps" / "examples")
    for save in (save_weather, save_ratings, save_networks):
        save(tmp_path, np.random.default_rng(0))
    return tmp_path


@pytest.mark.parametrize(
    "page", [page for page in sorted(ROOT.glob("docs/*.md")) if lines_of(page)], ids=lambda page: page.name
)
def test_commands_of_page(page, folder, command):
    for words in lines_of(page):
        # The tests of MPI compare several ranks with one.
        arguments = words[words.index("hotloop") + 1 :]
        printed = command(*arguments, cwd=folder).stdout
        if "-o" in arguments:
            assert (folder / arguments[arguments.index("-o") + 1]).stat().st_size > 0
        else:
            assert printed


# The command line for each row of the manual's table of keys.
JSON_ROWS = {
    "`info`": "info",
    "`sum`": "sum weather.csv -c rain",
    "`map`": "map a+1 a=rain.npy",
    "`sweep`": "sweep a+1 a=1,2",
    "`crop`": "crop weather.csv",
    "`neat`, outputs": "neat winner.json inputs.csv",
    "`neat`, losses": "neat winner.json inputs.csv --targets targets.csv",
    "`factorize`": "factorize train.csv -o ratings.model",
    "`predict`": "predict ratings.model test.csv",
    "`recommend`": "recommend ratings.model",
    "`recommend --test`": "recommend ratings.model --test new_ratings.csv",
    "`slope`": "slope apps/examples/levee.json --method bishop",  # which adds no key of its own
    "`slope --sweep`": "slope apps/examples/levee.json --sweep seismic_kh=0,0.1 --method spencer",
    "`slope --random`": "slope apps/examples/levee.json --random seismic_kh=uniform:0:0.1 --samples 3",
    "`evolve`": "evolve apps/examples/neat_xor.ini table.csv --target mass --generations 2",
}


def test_json_has_the_keys_of_the_manual(folder, command):
    manual = (ROOT / "docs" / "command.md").read_text("utf-8").partition("## JSON")[2]
    for row, line in JSON_ROWS.items():
        listed = re.search(rf"^\| {re.escape(row)} \| (.*) \|$", manual, re.MULTILINE)[1]
        printed = json.loads(command(*line.split(), "--json", cwd=folder).stdout)
        assert list(printed) == re.findall(r"`(\w+)`", listed), row


@pytest.mark.parametrize("line", [line for line in JSON_ROWS.values() if ".model" not in line][1::2])
def test_the_name_of_an_output_chooses_its_format(line, folder, command):
    command(*line.split(), "-o", "out.json", cwd=folder)
    assert (folder / "out.json").read_text() == command(*line.split(), "--json", cwd=folder).stdout
    assert "as .xlsx" in command(*line.split(), "--json", "-o", "out.xlsx", status=2, cwd=folder).stderr
    for name, start in {"out.csv": rb"[^{\x93]", "out.npy": rb"\x93NUMPY"}.items():
        done = command(*line.split(), "--json", "-o", name, status=None, cwd=folder)
        assert done.returncode == 2 or (
            re.match(start, (folder / name).read_bytes()) and json.loads(done.stdout)
        )
