import csv
import io
import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import hotloop as hl
from hotloop.factorize import UnknownUserWarning

VERSION_1 = Path(__file__).parents[1] / "factorize" / "version1.model"
VERSION_2 = VERSION_1.with_name("version2.model")


def clicks(users=120, items=60, count=1500, seed=0):
    """Distinct pairs. Users mostly pick items of their own class modulo 4, and of those the high ids."""
    rng = np.random.default_rng(seed)
    u = rng.integers(users, size=count)
    i = (items // 4 * rng.random(count) ** 0.7).astype(int) * 4 + (u + (rng.random(count) < 0.1)) % 4
    return np.divmod(rng.permutation(np.unique(u * items + i)), items)


U, J = clicks()
STARS = 1.0 + (U + 3 * J) % 5


@pytest.fixture(scope="module")
def model():
    return hl.MatrixFactorization(8).fit(U, J)


def plain_metrics(lists, held_out, n):
    scores = []
    for user, wanted in held_out.items():
        hits = np.isin(lists(user), list(wanted))
        discounts = 1 / np.log2(np.arange(n) + 2)
        ndcg = discounts[: len(hits)] @ hits / discounts[: len(wanted)].sum()
        scores.append((hits.sum() / n, hits.sum() / len(wanted), ndcg))
    return *np.mean(scores, 0), len(scores)


def test_the_default_lists_on_movielens_beat_popularity_and_predicted_ratings(reference_dir):
    train, test = (
        np.loadtxt(reference_dir / "ratings" / name, delimiter=",", skiprows=1).T
        for name in ("train.csv", "test.csv")
    )
    model = hl.MatrixFactorization().fit(*train)
    ids, counts = np.unique(train[1], return_counts=True)
    popular, liked = ids[np.argsort(-counts)], test[:, test[2] >= 4]
    held_out = {user: set(liked[1, liked[0] == user]) for user in np.unique(liked[0])}
    unrated = lambda user: popular[~np.isin(popular, train[1, train[0] == user])][:10]  # noqa: E731
    ndcg = model.evaluate(*test).ndcg
    assert ndcg > 1.5 * plain_metrics(unrated, held_out, 10)[2]
    assert ndcg > 2 * model.evaluate(*test, by="rating").ndcg


def test_clicks_give_items_of_the_users_class(model):
    assert np.mean(model.recommend(model.users, 2).items % 4 == model.users[:, None] % 4) > 0.9


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("users", "classes"), [(200, 5), (1000, 10)])
def test_tuning_keeps_tastes_so_plain_that_any_penalty_seems_to_find_them(users, classes, seed):
    rng = np.random.default_rng(seed)
    u = rng.integers(users, size=20 * users)
    pairs = np.unique(np.c_[u, classes * rng.integers(100 // classes, size=len(u)) + u % classes], axis=0)
    train, test = np.split(rng.permutation(pairs), [len(pairs) * 3 // 4])
    by_hand = hl.MatrixFactorization(classes, confidence=1, regularization=2).fit(train)
    assert hl.MatrixFactorization().fit(train).score(test) > 0.9 * by_hand.score(test)


def test_without_tastes_the_lists_are_as_good_as_popularity():
    rng = np.random.default_rng(0)
    u, i = rng.integers(3000, size=12_000), (400 * rng.random(12_000) ** 3).astype(int)
    model = hl.MatrixFactorization(16).fit(u[:9000], i[:9000])
    popularity = hl.MatrixFactorization(1, confidence=0, regularization=1e6).fit(u[:9000], i[:9000])
    assert np.abs(popularity.user_factors @ popularity.item_factors.T).max() < popularity.item_biases.min()
    assert model.evaluate(u[9000:], i[9000:]).ndcg > 0.97 * popularity.evaluate(u[9000:], i[9000:]).ndcg


def test_every_form_of_pairs_gives_the_same_model(model):
    pd, sparse = pytest.importorskip("pandas"), pytest.importorskip("scipy.sparse")
    pairs, ones = np.column_stack([U, J]), np.ones(len(U))
    names = np.char.zfill(pairs.astype(str), 3)
    forms = [
        (pairs,),
        (pairs[::-1].astype(float),),
        (pairs.tolist(),),
        (names,),
        (names.tolist(),),
        (list(zip(U, J, strict=True)),),
        ((U, J),),
        (U, J, ones),
        (U, J, 5 * ones),
        (U, J, 0 * ones),
        (pairs, ones),
        (pd.DataFrame(pairs),),
        (pd.DataFrame({"movieId": J, "timestamp": 964982703 + U, "userId": U}),),
        (pd.DataFrame({"user": [*U, 999], "item": [*J, 999], "plays": [*7 * ones, 0]}),),
        (sparse.csr_array((ones.astype(bool), (U, J))),),
        (sparse.csr_array((ones.astype(bool), (U, J))).toarray(),),
        (pd.crosstab(U, J),),
    ]
    for number, form in enumerate(forms):
        fitted = hl.MatrixFactorization(8).fit(*form)
        assert np.array_equal(fitted.item_factors, model.item_factors), number


def test_weights_in_any_form_and_unit_count_like_repeats():
    sparse = pytest.importorskip("scipy.sparse")
    counts = 1 + (U * J) % 3
    expected = hl.MatrixFactorization(4).fit(U.repeat(counts), J.repeat(counts)).item_factors
    assert not np.allclose(expected, hl.MatrixFactorization(4).fit(U, J).item_factors, atol=1e-3)
    for fitted in (
        hl.MatrixFactorization(4).fit(U, J, weights=1024 * counts),
        hl.MatrixFactorization(4).fit(np.column_stack([U, J]), weights=counts),
        hl.MatrixFactorization(4, implicit=True).fit(sparse.coo_array((counts, (U, J)))),
        hl.MatrixFactorization(4, implicit=True).fit(sparse.coo_array((counts, (U, J))).toarray()),
    ):
        assert np.array_equal(fitted.item_factors, expected)


def test_the_fit_nears_the_minimum_of_exact_alternating_least_squares():
    fitted = hl.MatrixFactorization(4, confidence=2, regularization=3).fit(U, J)
    x = np.zeros((120, 60))
    x[U, J] = 1
    c, item_penalties = 1 + 2 * x, 3 * (x.sum(0) + 1) ** 0.25

    def loss(p, q):
        return (c * (x - p @ q.T) ** 2).sum() + 3 * (p**2).sum() + item_penalties @ (q**2).sum(1)

    def solve(c, x, fixed, penalties):
        systems = np.einsum("ri,ik,il->rkl", c, fixed, fixed) + np.multiply.outer(penalties, np.eye(4))
        return np.linalg.solve(systems, ((c * x) @ fixed)[..., None])[..., 0]

    q = np.random.default_rng(0).normal(size=(60, 4))
    for _ in range(40):
        p = solve(c, x, q, np.full(120, 3))
        q = solve(c.T, x.T, p, item_penalties)
    assert loss(fitted.user_factors, fitted.item_factors) < 1.01 * loss(p, q)
    assert fitted.ranking == (4, 2, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.fit([1, 2], [1, 2], weights=[1, -2]), "weight at index 1 is -2"),
        (lambda m: m.fit([1, 2], [1, 2], weights=[0, 0]), "no interactions"),
        (lambda m: m.fit([1, 2], [1, 2], [1, 2], weights=[1, 2]), "ratings or with weights"),
        (lambda m: m.fit([U, J]), "a row of users above a row of items"),
        (lambda m: m.fit([1, 2], [1]), "two of one length"),
        (lambda m: m.fit(U, J, validation=0.1), "holds back data of its own"),
        (lambda m: m.fit(np.ones((4, 3)), [1, 2, 3, 4]), r"shape \(4, 3\); expected n x 2"),
        (lambda m: m.set_params(confidence=-1).fit(U, J), "confidence is -1"),
        (lambda m: m.set_params(confidence=1).fit(U, J, STARS), "confidence is for implicit feedback"),
        (lambda m: m.set_params(factors=3), "no setting 'factors'"),
        (lambda m: m.fit(U, J).rmse(U, J, STARS), "predicts no ratings"),
        (lambda m: m.fit(U, J).evaluate(U, J), "no held-out pair is new"),
        (lambda m: m.fit(U, J).similar_items([1, 77]), "no item 77"),
        (lambda m: m.fit(U, J).recommend(1, by="stars"), "by is 'stars'"),
        (lambda m: m.fit(U, J, STARS).partial_fit([1], [2]), "pairs without any"),
        (lambda m: m.partial_fit([1], [1], [4]).partial_fit(U, J, STARS), "ratings were all 4"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(hl.MatrixFactorization(2))


def test_an_unknown_user_is_told_that_the_list_is_by_popularity(model):
    with pytest.warns(UnknownUserWarning, match="only by popularity"):
        lists = model.recommend([3, 999], 5)
    assert lists.by_popularity.tolist() == [False, True]
    assert lists.items[1].tolist() == np.argsort(-np.bincount(J), kind="stable")[:5].tolist()
    assert not model.recommend(3).by_popularity


@pytest.mark.parametrize("by", ["ranking", "rating"])
def test_similar_items_have_the_largest_cosines(model, by):
    fitted = model if by == "ranking" else hl.MatrixFactorization(5).fit(U, J, STARS)
    directions = fitted.item_factors / np.linalg.norm(fitted.item_factors, axis=1, keepdims=True)
    cosines = directions @ directions.T - 9 * np.eye(60)
    items, scores = fitted.similar_items(fitted.items, 4, by=by)
    np.testing.assert_allclose(scores, -np.sort(-cosines)[:, :4], atol=1e-5)
    np.testing.assert_allclose(scores, np.take_along_axis(cosines, items, 1), atol=1e-5)
    assert sorted(fitted.similar_items(7, 99).items) == [item for item in range(60) if item != 7]
    assert np.mean(fitted.similar_items(fitted.items, 3).items % 4 == fitted.items[:, None] % 4) > 0.9


@pytest.mark.filterwarnings("ignore::hotloop.factorize.UnknownUserWarning")
@pytest.mark.parametrize(("n", "liked"), [(1, None), (10, 2), (100, 5)])
def test_evaluate_follows_the_definitions(n, liked):
    fitted = hl.MatrixFactorization(4).fit(U, J, STARS)
    u, i = np.tile(clicks(125, 64, 700, seed=1), 2)  # With unseen ids, known pairs and repeats.
    stars = 1 + (u + i) % 5
    held_out, known = {}, set(zip(U, J, strict=True))
    for user, item, rating in zip(u, i, stars, strict=True):
        if rating >= (liked or STARS.mean()) and (user, item) not in known:
            held_out.setdefault(user, set()).add(item)
    expected = plain_metrics(lambda user: fitted.recommend(user, n).items, held_out, n)
    assert fitted.evaluate(u, i, stars, n=n, liked=liked) == pytest.approx(expected)


def test_partial_fit_learns_tastes_and_items_and_leaves_what_was_handed_out():
    fitted = hl.MatrixFactorization(8).partial_fit(U, J)
    factors = fitted.user_factors
    before = factors.copy()
    for item in range(2, 40, 4):
        fitted.partial_fit([0], [item], weights=[20])
        assert item not in fitted.recommend(0, 60).items
    assert fitted.recommend(0, 1).items % 4 == 2
    assert np.array_equal(factors, before)
    assert np.array_equal(fitted.user_factors[1:], before[1:])

    fitted.partial_fit([*range(1, 100, 4), 500, 500], [777] * 25 + [57, 53])
    assert (fitted.users[-1], fitted.items[-1]) == (500, 777)
    assert 777 in fitted.recommend(101, 3).items
    assert 777 in fitted.recommend(500, 5).items
    assert set(fitted.similar_items(777, 3).items % 4) == {1}
    lists = fitted.recommend(fitted.users)
    assert np.array_equal(pickle.loads(pickle.dumps(fitted)).recommend(fitted.users).scores, lists.scores)
    with pytest.raises(ValueError, match="weight at index 1"):
        fitted.partial_fit([0, 600], [5, 5], weights=[1, -1])
    assert np.array_equal(fitted.recommend(fitted.users).scores, lists.scores)


@pytest.mark.parametrize("rating", [None, 0, 5])
def test_a_new_user_learns_from_a_new_item_alone(rating):
    def feedback(users, items):
        return (users, items) if rating is None else (users, items, np.full(len(users), rating))

    fitted = hl.MatrixFactorization(8).fit(*feedback(U, J))
    fitted.partial_fit(*feedback([*range(2, 100, 4), 500], [777] * 26))
    assert set(fitted.recommend(500, 5).items % 4) == {2}


def test_partial_fit_of_ratings_comes_near_a_fit_to_all_of_them():
    rng = np.random.default_rng(0)
    u, i = np.divmod(rng.choice(300 * 100, 14_000, replace=False), 100)
    r = 3 + (rng.normal(size=(300, 3))[u] * rng.normal(size=(100, 3))[i]).sum(1) + rng.normal(0, 0.3, len(u))
    test, late = rng.random(len(u)) < 0.15, (i >= 90) | ((u < 30) & (rng.random(len(u)) < 0.9))
    pick = lambda rows: (u[rows], i[rows], r[rows])  # noqa: E731
    updated = hl.MatrixFactorization(8).fit(pick(~test & ~late)).partial_fit(pick(~test & late))
    whole = hl.MatrixFactorization(8).fit(pick(~test))
    assert updated.rmse(pick(test & late)) < 1.15 * whole.rmse(pick(test & late))


def test_the_stored_model_files_rank(tmp_path):
    """Version 2 holds `clicks(12, 8, 40)` at rank 2, with the weights 1, 2, 3 and so on."""
    old = hl.MatrixFactorization.load(VERSION_1)
    assert old.ranking is None
    lists = old.recommend(old.users, include_rated=True)
    assert np.isfinite(lists.scores).all()
    old.save(tmp_path / "ranked")
    again = hl.MatrixFactorization.load(tmp_path / "ranked")
    assert again.ranking == old.ranking
    assert np.array_equal(again.recommend(old.users, include_rated=True).scores, lists.scores)
    assert again.predict("user 2", 3) == pytest.approx(2.1577897, abs=1e-6)

    stored = hl.MatrixFactorization.load(VERSION_2)
    count = len(clicks(12, 8, 40)[0])
    data = VERSION_2.read_bytes()
    start = len(data) - 8 - (count + 1) // 2 * 8
    assert sorted(np.frombuffer(data, "<f4", count, start)) == list(range(1, count + 1))
    assert np.frombuffer(data, "<i8", 2, start - 48).tolist() == [0, count]
    assert stored.implicit and stored.ranking == (2, *np.frombuffer(data, "<f8", 2, start - 32))
    stored.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == data


def test_scikit_learn_clones_validates_and_searches():
    pytest.importorskip("sklearn")
    from sklearn.base import clone, is_regressor
    from sklearn.metrics import r2_score
    from sklearn.model_selection import GridSearchCV, cross_val_score

    pd = pytest.importorskip("pandas")
    x, y = np.column_stack([U, J]), 3 + np.sin(U) * np.cos(J)
    fitted = hl.MatrixFactorization(3, seed=4).fit(x, y)
    assert is_regressor(fitted)
    assert clone(fitted).get_params() == fitted.get_params()
    with pytest.raises(RuntimeError, match="not fitted"):
        clone(fitted).predict(x)
    assert np.array_equal(fitted.predict(x), fitted.predict(U, J))
    assert fitted.score(x, y) == pytest.approx(r2_score(y, fitted.predict(x)))

    frame = pd.DataFrame({"item": J, "user": [f"u{user}" for user in U]})
    assert cross_val_score(fitted, frame, y, scoring="neg_root_mean_squared_error").mean() > -y.std()
    search = GridSearchCV(hl.MatrixFactorization(), {"regularization": np.array([9, 0.02])}, cv=3).fit(x, y)
    assert search.best_params_ == {"regularization": 0.02}
    assert GridSearchCV(hl.MatrixFactorization(), {"rank": [1, 4]}, cv=3).fit(x).best_params_ == {"rank": 4}


def lines(pattern, *columns):
    return "".join(pattern.format(*row) + "\n" for row in zip(U, J, *columns, strict=True))


PAIR_FILES = {
    "header": "user,item\n" + lines("{},{}"),
    "bare": lines("{} {}"),
    "time": "userId;movieId;timestamp\n" + lines("{};{};964982703"),
    "ones": lines("{},{},1"),
    "weights": "user,item,Weight\n" + lines("{},{},3") + "0,999,0\n",
    "market": f"%%MatrixMarket matrix coordinate pattern general\n120 60 {len(U)}\n"
    + "".join(f"{u + 1} {i + 1}\n" for u, i in zip(U, J, strict=True)),
}


@pytest.mark.parametrize("form", [*PAIR_FILES, "npy"])
def test_the_command_fits_every_file_of_pairs(command, model, tmp_path, form):
    with open(tmp_path / "in", "wb") as file:
        np.save(file, np.column_stack([U, J])) if form == "npy" else file.write(PAIR_FILES[form].encode())
    done = command("factorize", "in", "-k", 8, "-o", "m", "--json", "--device", "cpu", cwd=tmp_path)
    assert json.loads(done.stdout)["implicit"]
    assert np.array_equal(hl.MatrixFactorization.load(tmp_path / "m").item_factors, model.item_factors)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("visitor,page\n" + lines("u{},p{}"), [], "pass --header or --no-header"),
        ("user,item,plays\n1,1,\n1,2,8\n2,1,-9\n", [], "line 4: the weight is -9"),
        ("1,1,3\n1,2,-8\n", ["--implicit"], "line 2: the weight is -8"),
    ],
    ids=["header", "named weights", "implicit"],
)
def test_the_command_names_what_is_wrong_with_pairs(command, tmp_path, text, options, message):
    (tmp_path / "in").write_text(text)
    assert message in command("factorize", "in", *options, cwd=tmp_path, status=2).stderr


def test_the_command_evaluates_updates_and_finds_similar_items(command, tmp_path):
    (tmp_path / "train").write_text(lines("{},{},{}", STARS))
    (tmp_path / "more").write_text("user,item,rating\n0,2,5\n1,777,4\n")
    test = np.column_stack([*clicks(seed=1)])
    np.savetxt(tmp_path / "test", np.column_stack([test, 1 + test.sum(1) % 5]), "%d")

    def run(*arguments):
        return json.loads(command(*arguments, "--json", "--device", "cpu", cwd=tmp_path).stdout)

    assert run("factorize", "train", "--test", "test", "-o", "plain")["evaluation"] is None
    summary = run("factorize", "train", "--test", "test", "--liked", 4, "--ranking", "-o", "ranked")
    fitted = hl.MatrixFactorization.load(tmp_path / "plain")
    expected = fitted.evaluate(test, 1 + test.sum(1) % 5, liked=4)._asdict() | {"n": 10}
    assert summary["evaluation"] == run("recommend", "plain", "--test", "test", "--liked", 4) == expected
    assert summary["ranking"] == fitted.ranking._asdict()

    for by in ("ranking", "rating"):
        known, unseen = run("recommend", "ranked", "-u", 3, "-u", 999, "--by", by)["recommendations"]
        assert known["items"] == fitted.recommend(3, by=by).items.tolist()
        assert (known["by_popularity"], unseen["by_popularity"]) == (False, by == "ranking")
    assert "only by popularity" in command("recommend", "ranked", "-u", 999, cwd=tmp_path).stderr

    fitted.partial_fit([0, 1], [2, 777], [5, 4])
    table = command("recommend", "ranked", "--update", "more", "--similar-to", 777, cwd=tmp_path).stdout
    rows = [(row["similar_to"], int(row["item"])) for row in csv.DictReader(io.StringIO(table))]
    assert rows == [("777", item) for item in fitted.similar_items(777).items]

    weighted = run("factorize", "train", "--implicit", "-k", 4, "--test", "test")["evaluation"]
    assert weighted["ndcg"] == hl.MatrixFactorization(4).fit(U, J, weights=STARS).evaluate(test).ndcg


@pytest.mark.parametrize(
    ("ranks", "text", "options"),
    [
        (2, PAIR_FILES["header"], []),
        (3, lines("{},{},{}", STARS), ["--implicit"]),
        (2, lines("{},{},1") + "0,0,2\n", ["--ranking"]),
        (3, "1,2\n", []),
    ],
    ids=["pairs", "weights", "one rating differs", "more ranks than rows"],
)
def test_ranks_give_the_ranking_of_one_process(command, mpirun, tmp_path, ranks, text, options):
    (tmp_path / "in").write_text(text)
    command("factorize", "in", *options, "-o", "alone", cwd=tmp_path)
    command("factorize", "in", *options, "-o", "shared", cwd=tmp_path, launcher=mpirun(ranks))
    assert (tmp_path / "shared").read_bytes() == (tmp_path / "alone").read_bytes()
