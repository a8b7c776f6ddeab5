"""`hotloop neat` gives the bits of the Python package, however the rows are read and shared out."""

import io
import json
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hotloop as hl
from hotloop._native import variant

PROGRAM = Path(variant.__path__[0], "bin", "hotloop")
RNG = np.random.default_rng(0)
PIPED = ("sh", "-c", 'cat x.npy | "$@"', "sh")


def save_networks(count, inputs=3, kind="feedforward"):
    functions = {
        "activation": {"name": "tanh", "custom": False},
        "aggregation": {"name": "sum", "custom": False},
    }
    keys = list(range(-1, -inputs - 1, -1))
    links = [(key, 1) for key in keys] + [(1, 0), (-1, 0)] + ([(0, 1)] if kind == "recurrent" else [])
    exports = [
        {
            "network_type": kind,
            "metadata": {"name": f"net, {number}"},
            "topology": {"input_keys": keys, "output_keys": [0]},
            "nodes": [{"id": key, "bias": RNG.normal(0, 0.2), "response": 1, **functions} for key in (1, 0)],
            "connections": [{"from": a, "to": b, "weight": RNG.normal(0, 0.3)} for a, b in links],
        }
        for number in range(count)
    ]
    Path("nets.jsonl").write_text("".join(json.dumps(export) + "\n" for export in exports))
    return hl.neat.load("nets.jsonl")


def save_rows(*shape, dtype=np.float32):
    x, y = RNG.standard_normal(shape, dtype), RNG.standard_normal(shape[:-1], dtype)
    np.save("x.npy", x)
    np.save("y.npy", y)
    return x, y


@pytest.fixture
def neat(tmp_path, monkeypatch):
    """Runs the command on nets.jsonl in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0, launcher=(), networks="nets.jsonl"):
        words = list(map(str, [*launcher, PROGRAM, "neat", networks, *arguments]))
        done = subprocess.run(words, capture_output=True, text=True, timeout=120, check=False)
        assert done.returncode == status, done.stderr
        return done

    return run


def table(done):
    return pd.read_csv(io.StringIO(done.stdout), converters={"mse": float})


def test_the_regression_population(neat, reference_dir):
    folder = reference_dir / "neat" / "regression_population"
    networks, index = folder / "networks.jsonl", pd.read_csv(folder / "index.csv")
    losses = table(neat(folder / "inputs.csv", "--targets", folder / "targets.csv", networks=networks))
    pd.testing.assert_frame_equal(losses, index[["network", "name", "mse"]], rtol=1e-11, atol=0)
    outputs = table(neat(folder / "inputs.csv", networks=networks))
    pd.testing.assert_frame_equal(outputs, pd.read_csv(folder / "expected.csv"), rtol=0, atol=1e-11)


def test_columns_of_one_table(neat):
    population = save_networks(3)
    data = pd.DataFrame(RNG.random((9, 5)), columns=["a", "Mass", "b", "c", "w"])
    data.to_csv("data.csv", index=False)
    data.assign(place="Oslo").to_csv("text.csv", index=False, sep=";", decimal=",")
    np.save("data.npy", data)
    expected = population.loss(data[["a", "b", "c"]], data["Mass"], "mae", weights=data["w"]).tolist()
    for arguments in (
        ("data.csv", "--target", "mass", "--weight", "w"),
        ("text.csv", "--inputs", "a,b,c", "--target", "mass", "--weight", "w"),
        ("data.npy", "--target", 2, "--weight", 5),
    ):
        result = json.loads(neat(*arguments, "--loss", "mae", "--json").stdout)
        assert result == {
            "loss": "mae",
            "best": np.argmin(expected),
            "names": population.names,
            "losses": expected,
        }
    single = json.loads(neat("data.csv", "--inputs", "c,b,a", "--precision", "float32", "--json").stdout)
    np.testing.assert_array_equal(
        np.float32(single["outputs"]), population.activate(np.float32(data[["c", "b", "a"]]))
    )


def test_empty_cells_are_pointed_out(neat):
    save_networks(1)
    Path("data.csv").write_text("a,b,c\n1,,3\n4,5,6\n")
    assert "1 inputs are missing" in neat("data.csv").stderr


@pytest.mark.parametrize(
    ("kind", "shape"),
    [
        ("feedforward", (9000, 1000)),
        ("recurrent", (9000, 1000)),
        ("recurrent", (2, 4500, 1000)),
        ("recurrent", (4097, 30, 50)),
        ("recurrent", (513, 2100, 2)),
        ("recurrent", (513, 35, 400)),
    ],
)
def test_blocks_give_the_bits_of_memory(neat, kind, shape):
    population = save_networks(2, shape[-1], kind)
    x, y = save_rows(*shape)
    neat("x.npy", "-o", "outputs.npy")
    np.testing.assert_array_equal(np.load("outputs.npy"), population.activate(x), strict=True)
    np.testing.assert_array_equal(
        np.float32(table(neat("x.npy", "--targets", "y.npy"))["mse"]), population.loss(x, y)
    )
    neat("-", "-o", "piped.npy", launcher=PIPED)
    assert Path("piped.npy").read_bytes() == Path("outputs.npy").read_bytes()


def test_a_few_columns_of_a_wide_batch_give_the_bits_of_memory(neat):
    population = save_networks(2, kind="recurrent")
    x, _ = save_rows(520, 250, 100)
    x[..., 9] **= 2
    np.save("x.npy", x)
    expected = population.loss(x[..., [4, 0, 2]], x[..., 7], weights=x[..., 9])
    for data, launcher in (("x.npy", ()), ("-", PIPED)):
        done = neat(data, "--inputs", "5,1,3", "--target", 8, "--weight", 10, launcher=launcher)
        np.testing.assert_array_equal(np.float32(table(done)["mse"]), expected)


@pytest.mark.parametrize(("inputs", "choice"), [(784, ()), (3, ("--inputs", "5,1,3"))])
def test_memory_does_not_follow_the_width_of_a_batch(neat, measured, inputs, choice):
    save_networks(2, inputs, "recurrent")
    np.lib.format.open_memmap("x.npy", "w+", np.float32, (512, 256, 785))
    done = neat("x.npy", *choice, "--target", 785, "-o", "losses.csv", launcher=measured)
    assert int(done.stderr.split()[-1]) < 150_000  # kilobytes, of 412,000


@pytest.mark.parametrize(("kind", "rows"), [("feedforward", (12_000_000,)), ("recurrent", (1_000_000, 12))])
def test_memory_does_not_follow_the_file(neat, measured, kind, rows):
    save_networks(2, 8, kind)
    np.lib.format.open_memmap("x.npy", "w+", np.float32, (*rows, 9))
    for data, launcher in (("x.npy", measured), ("-", (*measured, *PIPED))):
        done = neat(data, "--target", 9, "-o", "losses.csv", launcher=launcher)
        assert int(done.stderr.split()[-1]) < 150_000  # kilobytes, of 432,000


@pytest.mark.parametrize(
    ("ranks", "rows", "kind", "networks"),
    [
        (2, (40_001,), "feedforward", 3),
        (3, (2,), "feedforward", 3),
        (2, (9,), "recurrent", 3),
        (3, (2, 9), "recurrent", 2),
        (2, (1100, 9), "recurrent", 1),
    ],
)
def test_ranks_write_the_output_of_one_process(neat, mpirun, ranks, rows, kind, networks):
    population = save_networks(networks, kind=kind)
    x, y = save_rows(*rows, 3, dtype=np.float64)
    assert (
        table(neat("x.npy", "--targets", "y.npy", launcher=mpirun(ranks)))["mse"].tolist()
        == population.loss(x, y).tolist()
    )
    neat("x.npy", "-o", "outputs.npy", launcher=mpirun(ranks))
    np.testing.assert_array_equal(np.load("outputs.npy"), population.activate(x))


@pytest.mark.parametrize(("ranks", "kind"), [(2, "feedforward"), (3, "recurrent")])
def test_ranks_take_turns_at_text(neat, mpirun, ranks, kind):
    population = save_networks(2, 1000, kind)
    x, _ = save_rows(5000, 1000)
    np.testing.assert_array_equal(
        np.float32(table(neat("x.npy", launcher=mpirun(ranks)))),
        population.activate(x)[..., 0].T,
    )


def test_a_bad_row_on_one_rank_ends_all(neat, mpirun):
    save_networks(2)
    _, y = save_rows(40_000, 3)
    y[39_000] = np.nan
    np.save("y.npy", y)
    assert (
        neat("x.npy", "--targets", "y.npy", status=2, launcher=mpirun(2)).stderr.count("targets, row 39000")
        == 1
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("y.npy",), "y.npy gives 1 columns of inputs, but network 0 (net, 0) has 3 input_keys"),
        (("x.npy", "--targets", "short.npy"), "short.npy has the shape (4,), but x.npy has 5 rows"),
        (("x.npy", "--target", "mass"), "x.npy has no column 'mass'"),
        (("x.npy", "--loss", "mae"), "a loss needs --targets"),
        (("x.npy", "--targets", "y.npy", "--loss", "accuracy"), "expected numbers from 0 to 1"),
    ],
)
def test_a_refusal_is_one_line_and_keeps_the_output(neat, arguments, message):
    save_networks(2)
    np.save("short.npy", save_rows(5, 3)[1][:4])
    Path("out.csv").write_text("earlier")
    [line] = neat(*arguments, "-o", "out.csv", status=2).stderr.splitlines()
    assert message in line
    assert Path("out.csv").read_text() == "earlier"
