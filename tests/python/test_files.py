"""The command's readers and writers against the files that NumPy and pandas really write and read."""

import io
import json

import numpy as np
import pytest


@pytest.mark.parametrize("index_and_code", list(enumerate("?bBhHiIqQefdg")), ids=lambda pair: pair[1])
def test_npy_of_every_type_passes_through(command, tmp_path, index_and_code):
    index, code = index_and_code
    values = (np.arange(-5, 19) * 37).reshape(2, 3, 4, 1).astype(np.dtype(code).newbyteorder("<>"[index % 2]))
    with open(tmp_path / "in.npy", "wb") as file:
        stored = np.asfortranarray(values) if index % 4 < 2 else values
        np.lib.format.write_array(file, stored, version=(1 + index % 3, 0))
    command("sum", tmp_path / "in.npy", "--op=max", "--axis=3", "-o", tmp_path / "out.npy")
    result = np.load(tmp_path / "out.npy")
    assert result.dtype == {"e": "f", "g": "d"}.get(code, code)
    np.testing.assert_array_equal(result, values[..., 0])


def test_object_arrays_are_refused(command, tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}], dtype=object))
    assert "Python objects" in command("sum", tmp_path / "objects.npy", status=2).stderr


@pytest.mark.parametrize(
    "dialect",
    [
        {},
        {"sep": ";", "decimal": ",", "encoding": "utf-8-sig"},
        {"decimal": ",", "quoting": 2, "na_rep": "NA"},
    ],
)
def test_tables_from_pandas(command, tmp_path, dialect):
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(np.random.default_rng(0).normal(0, 1e3, (50, 2)), columns=["Höhe", 'a "b", c'])
    frame.iloc[3, 1] = np.nan
    frame.to_csv(tmp_path / "in.csv", **dialect)
    printed = command("sum", tmp_path / "in.csv", "--op=nanmax", "--axis=0").stdout
    result = pd.read_csv(io.StringIO(printed), dtype=str).map(float)
    assert result.iloc[0].to_dict() == frame.max().to_dict()


def test_table_from_savetxt(command, tmp_path):
    values = np.random.default_rng(1).normal(size=(20, 3))
    np.savetxt(tmp_path / "in.txt", values, header="x y z")
    result = json.loads(command("sum", tmp_path / "in.txt", "--column=Y", "--json").stdout)
    assert result["sum"] == pytest.approx(values[:, 1].sum(), rel=1e-14)
