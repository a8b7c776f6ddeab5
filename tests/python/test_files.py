"""The command's readers and writers against the files that NumPy and pandas really write and read."""

import gzip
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


@pytest.mark.parametrize(("code", "order"), [("<F", "C"), (">D", "F"), ("<D", "C"), ("<G", "F")])
def test_complex_npy_has_a_sum_and_a_mean(command, tmp_path, code, order):
    random = np.random.default_rng(0)
    values = (random.normal(size=(5, 3, 4)) + 1j * random.normal(size=(5, 3, 4))).astype(code, order=order)
    path, result = tmp_path / "in.npy", tmp_path / "out.npy"
    np.save(path, values)
    total = json.loads(command("sum", path, "--json").stdout)["sum"]
    assert complex(total["real"], total["imag"]) == pytest.approx(complex(values.sum()), rel=1e-5)
    rows = np.loadtxt(io.StringIO(command("sum", path, "--axis=1").stdout), delimiter=",", skiprows=1)
    np.testing.assert_allclose(rows @ [1, 1j], values.sum(1).ravel().astype("D"), atol=1e-5)

    values.imag[1, 2, 3] = np.nan
    np.save(path, values)
    command("sum", path, "--op=nanmean", "--axis=0,-1", "-o", result)
    assert np.load(result).dtype == ("F" if code == "<F" else "D")
    np.testing.assert_allclose(np.load(result), np.nanmean(values, (0, 2)).astype("D"), atol=1e-6)
    for refused in (("sum", path, "--op=max"), ("crop", path)):
        assert "holds complex numbers" in command(*refused, status=2).stderr


def test_a_long_double_does_not_become_infinite(command, tmp_path):
    np.save(tmp_path / "in.npy", np.array([1, np.finfo("g").max]))
    assert "beyond the range of float64" in command("sum", tmp_path / "in.npy", status=2).stderr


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


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("packed", [False, True])
def test_tables_may_be_compressed_or_in_other_encodings(command, tmp_path, encoding, packed):
    text = "Höhe €\tsite\r\n" + "".join(f"{row}\tZürich\r\n" for row in range(50_000))
    stored = text.encode(encoding)
    stored = gzip.compress(stored[:999]) + gzip.compress(stored[999:]) if packed else stored
    (tmp_path / "t").write_bytes(stored)
    named = ["--encoding", encoding] * (encoding == "cp1252")
    assert int(command("sum", tmp_path / "t", "-c", "Höhe €", *named).stdout) == sum(range(50_000))


@pytest.mark.parametrize(
    ("stored", "options", "cause"),
    [
        (gzip.compress(b"x\n1\n")[:-3], [], "damaged gzip file: it is cut short"),
        (gzip.compress(b"x\n1\n")[:-8] + bytes(8), [], "damaged gzip file: incorrect data check"),
        ("x\n1\n".encode("utf-16")[:-1], [], "is not UTF-16 text from byte 9 on"),
        ("x\n1\n".encode("utf-16-le"), [], "--encoding"),
        (b"x\n1\n", ["--encoding=runes"], "the encoding is 'runes'"),
    ],
    ids=["cut", "checksum", "half a character", "no mark", "unknown"],
)
def test_damaged_compression_or_encoding_is_refused(command, tmp_path, stored, options, cause):
    (tmp_path / "t").write_bytes(stored)
    assert cause in command("sum", tmp_path / "t", *options, status=2).stderr


def test_a_redirected_input_is_not_replaced(command, tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("a\n1\n2\n")
    with path.open() as source:
        assert (
            "would replace standard input" in command("sum", "-", "-o", path, stdin=source, status=2).stderr
        )
    assert path.read_text() == "a\n1\n2\n"


def test_two_names_do_not_share_a_column(command):
    done = command("map", "T - t", "-", input="x,t\n1,10\n", status=2)
    assert "only one column for 'T' and 't'" in done.stderr


def test_a_blank_cell_does_not_shift_one_file_against_another(command, tmp_path):
    (tmp_path / "a").write_text("a\n1\n\n3\n4\n")
    (tmp_path / "b").write_text("b\n10\n20\n\n40\n")
    arguments = "map", "a + b", "a=a", "b=b", "--json"
    assert "a, line 3: this empty row" in command(*arguments, cwd=tmp_path, status=2).stderr
    kept = command(*arguments, "--keep-empty-rows", cwd=tmp_path).stdout
    assert json.loads(kept)["result"] == [11, None, None, 44]


def test_the_command_says_what_it_left_out(command):
    done = command(
        "sum", "-", "-c", "x", "--op=nansum", "--missing=-", input="Rain\nat,x\na,-\nb,2\nTotal,2\n"
    )
    note = "standard input: left out what stands above line 2; left out the totals on line 5\n"
    assert (done.stdout, done.stderr) == ("2\n", note)
