import csv
import io
import json

import numpy as np
import pytest

import hotloop as hl

RNG = np.random.default_rng(0)
MATRIX = RNG.integers(1, 11, (12, 9)) / 2 * (RNG.random((12, 9)) < 0.7)
TRIPLES = [(u + 1, i + 1, MATRIX[u, i]) for u, i in np.argwhere(MATRIX).tolist()]
BY_ITEM = sorted(TRIPLES, key=lambda triple: triple[1])


def lines(pattern, triples=TRIPLES):
    return "".join(pattern.format(*triple) + "\n" for triple in triples)


FORMS = {
    "comma": "userId,movieId,rating,timestamp\n" + lines("{},{},{},964982703"),
    "colons": lines("{}::{}::{}::964982703"),
    "tabs": lines("{}\t{}\t{}\t964982703"),
    "spaces": lines("{} {} {}"),
    "books": '"User-ID";"ISBN";"Book-Rating"\n' + lines('"{}";"0{}é";"{}"'),
    "amazon": "asin,reviewerID,overall\n" + lines("B{1:02},A{0:02},{2}"),
    "market": f"%%MatrixMarket matrix coordinate real general\n%\n12 9 {len(TRIPLES)}\n" + lines("{} {} {}"),
    "netflix": "".join(
        f"{n}:\n" + lines("{0},{2},2005-09-06", [t for t in BY_ITEM if t[1] == n]) for n in range(1, 10)
    ),
    "dense": "".join(",".join(map(str, row)) + "\n" for row in MATRIX),
}


@pytest.fixture
def trained(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "r.csv").write_text(FORMS["comma"])
    model = hl.MatrixFactorization(rank=4).fit(TRIPLES)
    model.save("m")
    return model


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_file_gives_the_model_of_its_triples(command, tmp_path, form):
    (tmp_path / "in").write_bytes(FORMS[form].encode("latin-1"))
    options = ["--device", "cpu"] + (["--dense"] if form == "dense" else [])
    summary = json.loads(
        command("factorize", tmp_path / "in", "-o", tmp_path / "m", "--json", *options).stdout
    )
    assert (summary["ratings"], summary["users"], summary["items"]) == (len(TRIPLES), 12, 9)
    expected = hl.MatrixFactorization().fit(BY_ITEM if form == "netflix" else TRIPLES)
    assert np.array_equal(hl.MatrixFactorization.load(tmp_path / "m").item_factors, expected.item_factors)


def test_ids_that_are_not_utf8_work_from_python(command, tmp_path):
    (tmp_path / "in").write_bytes(FORMS["books"].encode("latin-1"))
    command("factorize", tmp_path / "in", "-o", tmp_path / "m")
    model = hl.MatrixFactorization.load(tmp_path / "m")
    items, scores = model.recommend(1, 3, include_rated=True, by="rating")
    assert items[0].encode(errors="surrogateescape").endswith(b"\xe9")
    np.testing.assert_allclose(model.predict(1, items, clip=False), scores, atol=1e-5)


def test_a_matrix_is_tested_on_triples_or_a_matrix(command, tmp_path):
    (tmp_path / "matrix").write_text(FORMS["dense"])
    (tmp_path / "triples").write_text(lines("{} {} {}", [(u - 1, i - 1, r) for u, i, r in TRIPLES]))
    expected = hl.MatrixFactorization().fit(TRIPLES).rmse(TRIPLES)
    for test in ("matrix", "triples"):
        done = command(
            "factorize",
            tmp_path / "matrix",
            "--dense",
            "--test",
            tmp_path / test,
            "--json",
            "--device",
            "cpu",
        )
        assert json.loads(done.stdout)["test_rmse"] == pytest.approx(expected)


def test_unseen_ids_are_counted(command, trained):
    assert "1 of 2 items" in command("predict", "m", "-", input="user,item\n3,2\n3,77\n").stderr
    assert "such as '99'" in command("recommend", "m", "-u", 99).stderr
    assert not command("recommend", "m").stderr


def test_movielens(command, reference_dir):
    folder = reference_dir / "ratings"
    done = command("factorize", folder / "train.csv", "--test", folder / "test.csv", "--json")
    assert json.loads(done.stdout)["test_rmse"] <= 0.855
    assert "epoch 20: training RMSE" in done.stderr


def test_predict(command, trained, tmp_path):
    result = json.loads(command("predict", "m", "r.csv", "--json").stdout)
    assert result["rmse"] == pytest.approx(trained.rmse(TRIPLES))
    rows = list(
        csv.DictReader(io.StringIO(command("predict", "m", "-", input="item,user\n2,3\n77,3\n").stdout))
    )
    assert [float(row["prediction"]) for row in rows] == trained.predict(3, [2, 77]).tolist()
    assert "has the id 'x7'" in command("predict", "m", "-", input="user,item\n1,2\nx7,2\n", status=2).stderr

    named = hl.MatrixFactorization().fit(["31", "ann"], [1, 1], [1, 5])
    named.save(tmp_path / "named")
    result = json.loads(command("predict", "named", "-", "--json", input="user,item\n31,1\n").stdout)
    assert result["predictions"] == [named.predict("31", 1)]


def test_recommend(command, trained, tmp_path):
    everyone = json.loads(command("recommend", "m", "-n", 2, "--json").stdout)["recommendations"]
    assert [entry["items"] for entry in everyone] == [
        trained.recommend(u, 2).items.tolist() for u in range(1, 13)
    ]

    (tmp_path / "new.csv").write_text("user,item,rating\n50,1,5\n50,2,1\n")
    (tmp_path / "who.csv").write_text("user\n50\n3\n")
    trained.save("m")
    trained.fold_in([50, 50], [1, 2], [5, 1])
    expected = [(str(u), str(item)) for u in (50, 3) for item in trained.recommend(u, 3).items]
    for who in (["--users", "who.csv"], ["-u", 50, "-u", 3]):
        table = command("recommend", "m", "-n", 3, "--fold-in", "new.csv", *who).stdout
        assert [(row["user"], row["item"]) for row in csv.DictReader(io.StringIO(table))] == expected


def test_repeats_count_and_missing_ratings_are_left_out(command):
    done = command("factorize", "-", "--json", input="user,item,rating\n1,1,4\n1,1,5\n2,1,\n2,2,NA\n3,2,1\n")
    assert json.loads(done.stdout)["ratings"] == 3
    assert "left out 2 without a rating" in done.stderr
    assert "line 4" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["factorize", "bad.csv"], "line 3"),
        (["factorize", "r.csv", "--learning-rate", 9], "learning_rate 9"),
        (["factorize", "r.csv", "--rank", 0], "rank is 0"),
        (["predict", "r.csv", "r.csv"], "not a hotloop factorization model"),
    ],
)
def test_a_failure_is_one_line_and_leaves_the_output(command, trained, tmp_path, arguments, cause):
    (tmp_path / "bad.csv").write_text("user,item,rating\n1,1,4\n1,2,good\n2,2,3\n")
    before = (tmp_path / "m").read_bytes()
    [line] = command(*arguments, "-o", "m", status=2).stderr.splitlines()
    assert cause in line
    assert (tmp_path / "m").read_bytes() == before


def with_line(number, line):
    rows = lines("{},{},{}").splitlines(keepends=True)
    rows[number] = line + "\n"
    return "".join(rows)


SHARED_FORMS = {
    "integer ids": (2, FORMS["comma"]),
    "text ids": (3, FORMS["amazon"]),
    "groups": (2, FORMS["netflix"]),
    "text in the last part alone": (3, with_line(-1, "anna,9,4")),
    "a missing rating": (2, with_line(-2, "12,1,")),
    "a quote over a cut": (
        2,
        "user,item,rating\n" + with_line(35, '"a\n' + lines("{},{},{}")[:99] + '",1,2'),
    ),
    "more ranks than rows": (3, "1,2,3\n"),
}


@pytest.mark.parametrize("form", SHARED_FORMS)
def test_ranks_that_read_parts_give_the_model_of_one_process(command, mpirun, tmp_path, form):
    ranks, text = SHARED_FORMS[form]
    (tmp_path / "in").write_text(text)
    options = "factorize", "in", "--blocks", 4, "--epochs", 2, "-o"
    alone = command(*options, "alone", cwd=tmp_path)
    shared = command(*options, "shared", cwd=tmp_path, launcher=mpirun(ranks))
    assert (tmp_path / "shared").read_bytes() == (tmp_path / "alone").read_bytes()
    assert shared.stdout == alone.stdout and ("left out" in shared.stderr) == ("missing" in form)


def test_a_fault_in_the_last_part_is_reported_with_its_line(command, mpirun, tmp_path):
    (tmp_path / "in").write_text(with_line(-3, "12,1,good"))
    done = command("factorize", tmp_path / "in", status=2, launcher=mpirun(2))
    assert done.stderr.count(f"line {len(TRIPLES) - 2}, column 3") == 1
