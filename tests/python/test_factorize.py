import json
import pickle
import struct
from pathlib import Path

import numpy as np
import pytest

import hotloop as hl

FIXTURE = Path(__file__).parents[1] / "factorize" / "version1.model"


def planted(users=60, items=40, count=1500, noise=0.3, spread=0.0, seed=0):
    """Distinct pairs in random order. With `spread`, a few users hold most of the ratings."""
    rng = np.random.default_rng(seed)
    activity, fame = rng.lognormal(0, spread, users), (np.arange(items) + 10.0) ** (-0.8 * spread)
    u, i = (rng.choice(len(w), count, p=w / w.sum()) for w in (activity, fame))
    u, i = np.divmod(rng.permutation(np.unique(u * items + i)), items)
    p, q = rng.normal(0, 0.6, (users, 4)), rng.normal(0, 0.6, (items, 4))
    return u, i, 3 + p[u, 0] + q[i, 0] + (p[u, 1:] * q[i, 1:]).sum(1) + rng.normal(0, noise, len(u))


@pytest.fixture(scope="module")
def model():
    return hl.MatrixFactorization(rank=6).fit(*planted())


def test_the_textbook_loop_reproduces_the_toy(reference_dir):
    toy = json.loads((reference_dir / "ratings" / "toy.json").read_text())
    p, q, loss = hl.matrix_factorization(toy["R"], toy["P0"], toy["Q0"], 2)
    np.testing.assert_allclose(p, toy["P"], rtol=0, atol=1e-10)
    np.testing.assert_allclose(q, toy["Q"], rtol=0, atol=1e-10)
    assert loss == pytest.approx(toy["loss"], abs=1e-10)
    for steps, expected in toy["loss_after_step"].items():
        loss = hl.matrix_factorization(toy["R"], toy["P0"], toy["Q0"], 2, maxsteps=int(steps))[2]
        assert loss == pytest.approx(expected, abs=1e-10)


def test_the_textbook_loop_takes_q_either_way_and_leaves_its_arguments():
    rng = np.random.default_rng(0)
    r, p, q = rng.integers(0, 6, (5, 4)), rng.random((5, 2)), rng.random((2, 4))
    before = p.copy(), q.copy()
    wide, tall = hl.matrix_factorization(r, p, q, 2), hl.matrix_factorization(r, p, q.T, 2)
    assert np.array_equal(wide[1], tall[1].T)
    assert np.array_equal(p, before[0])
    assert np.array_equal(q, before[1])
    assert hl.matrix_factorization(r, p.astype("f4"), q.astype("f4"), 2)[0].dtype == np.float32
    assert hl.matrix_factorization(r, p, q, 2, threshold=1e9)[2] == hl.matrix_factorization(r, p, q, 2, 1)[2]

    p, q = rng.random((5, 4)), rng.random((4, 4))
    with pytest.warns(UserWarning, match="Q is square, so it is taken as K x M; pass q_layout"):
        loss = hl.matrix_factorization(r, p, q, 4, maxsteps=0, beta=0)[2]
    assert loss == pytest.approx(((r - p @ q)[r != 0] ** 2).sum())
    wide = hl.matrix_factorization(r, p, q, 4, q_layout="KxM")
    assert np.array_equal(hl.matrix_factorization(r, p, q.T, 4, q_layout="MxK")[1], wide[1].T)
    with pytest.raises(ValueError, match=r"Q has the shape \(2, 4\); expected M x K"):
        hl.matrix_factorization(r, p[:, :2], q[:2], 2, q_layout="MxK")
    with pytest.raises(ValueError, match=r"Q has the shape \(3, 4\); expected K x M"):
        hl.matrix_factorization(r, p, q[:3], 4)
    with pytest.raises(ValueError, match="diverged: alpha 1 "):
        hl.matrix_factorization(r, p, q, 4, alpha=1, q_layout="KxM")


def test_the_defaults_on_movielens(reference_dir):
    train, test = (
        np.loadtxt(reference_dir / "ratings" / name, delimiter=",", skiprows=1).T
        for name in ("train.csv", "test.csv")
    )
    predictions = hl.MatrixFactorization().fit(*train).predict(*test[:2])
    assert np.sqrt(np.mean((predictions - test[2]) ** 2)) <= 0.855


@pytest.mark.parametrize(("top", "users", "noise"), [(10, 5000, 0.7), (100, 4000, 0.3), (5, 300, 0.5)])
def test_the_defaults_match_surprise_tuned_on_the_test_set(top, users, noise):
    surprise, pd = pytest.importorskip("surprise"), pytest.importorskip("pandas")
    u, i, r = planted(users, 300, 25000, noise, spread=1)
    frame = pd.DataFrame({"user": u, "item": i, "rating": np.clip(r, 0, 6)})
    train, test = frame[2500:], frame[:2500]
    # Surprise gets the scale that its steps are made for.
    data = surprise.Dataset.load_from_df(train, surprise.Reader(rating_scale=(0, 6))).build_full_trainset()
    rivals = [
        surprise.SVD(rank, 40, lr_all=0.015, reg_all=penalty, init_std_dev=0.03, random_state=0).fit(data)
        for rank in (3, 16)
        for penalty in (0.02, 0.08)
    ]
    best = min(surprise.accuracy.rmse(r.test(test.itertuples(index=False)), verbose=False) for r in rivals)
    scaled = frame.assign(rating=frame.rating * top / 6)
    assert hl.MatrixFactorization().fit(scaled[2500:]).rmse(scaled[:2500]) * 6 / top <= 1.01 * best


def test_the_defaults_keep_factors_that_are_weak_but_real():
    rng = np.random.default_rng(0)
    p, q = rng.normal(size=(3000, 16)) / np.arange(1, 17) ** 0.8, rng.normal(size=(1000, 16))
    u, i = np.divmod(rng.choice(3_000_000, 300_000, replace=False), 1000)
    r = (p[u] * q[i]).sum(1) + rng.normal(0, 0.4, len(u))
    model = hl.MatrixFactorization().fit(u[30_000:], i[30_000:], r[30_000:])
    assert model.rmse(u[:30_000], i[:30_000], r[:30_000]) < 1.25 * 0.4


def test_every_form_of_input_gives_the_same_model():
    pd, sparse = pytest.importorskip("pandas"), pytest.importorskip("scipy.sparse")
    u, i, r = planted()
    order = np.lexsort((i, u))
    u, i, r = u[order], i[order], r[order]
    r[0] = 0
    dense = np.full((60, 40), np.nan)
    dense[u, i] = r
    names = [f"u{user:02}" for user in u]
    frame = pd.DataFrame({"movieId": i, "time": 0, "Rating": r, "User-ID": names})
    titles = {n: f"A{n:02}" for n in range(39)} | {39: "Book"}
    forms = [
        (u.tolist(), i.astype(float), r),
        (np.array(names), i.astype(np.uint8), r),
        (np.append(u, 99), np.append(i, 3), np.append(r, np.nan)),
        ((u, i, r),),
        (list(zip(names, i, r, strict=True)),),
        ([(*row, None) for row in zip(names, i, r, strict=True)],),
        ([(*row, 964982703) for row in zip(u, i, r, strict=True)],),
        (np.column_stack([u, i]), r),
        (frame,),
        (frame.astype({"User-ID": "category"}),),
        (np.repeat(names, 2)[::2], i, r),
        (pd.DataFrame({"a": u, "b": i, "c": r}),),
        (frame.pivot(index="User-ID", columns="movieId", values="Rating"),),
        (pd.DataFrame({"Unnamed: 0": 0, "user": u, "b": i, "c": r, "timestamp": 0}),),
        (frame.pivot(index="User-ID", columns="movieId", values="Rating").rename(columns=titles),),
        (sparse.csr_array((r, (u, i))),),
        (dense,),
        (np.ma.masked_invalid(dense),),
    ]
    expected = hl.MatrixFactorization(rank=3).fit(u, i, r).user_factors
    for number, form in enumerate(forms):
        assert np.array_equal(hl.MatrixFactorization(rank=3).fit(*form).user_factors, expected), number


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, "2"], [1, 2], [3, 4]), "user ids are int and str"),
        (([1, 2], [1.5, 2], [3, 4]), "item id at index 0 is 1.5"),
        (([1, 2**70], [1, 2], [3, 4]), "give such ids as text"),
        (([1, 2], [1, 2], [3, np.inf]), "index 1 is inf"),
        (([1, 2], [1], [3, 4]), "three of one length"),
        (([], [], []), "no ratings"),
        (([[5, 3, 0], [4, 0, 1]],), "holds 0 but no NaN"),
        (([[1, 50, 90], [2, 70, np.nan]],), "rows of user, item and rating"),
        (([[1, 2, 3, 4, 5, 6], [50, 51, 52, 53, 54, 55], [1, 2, 3, 4, 5, 5]],), "rows of user, item"),
        ((np.array([[1, 50, 3], [2, 70, 4]]),), "rows of user, item and rating"),
    ],
)
def test_bad_ratings_are_named(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        hl.MatrixFactorization().fit(*arguments)


def test_a_frame_is_never_taken_for_something_else():
    pd = pytest.importorskip("pandas")
    for columns, message in [
        ({"user": [1, 2], "item": [1, 2], "made": [964982703, 964982704], "grade": 3}, "is the rating"),
        ({"a": [1, np.nan], "b": [1, 2], "c": [3, 4]}, "user id at index 1 is nan"),
        ({0: [1, 2], 1: [50, 70], 2: [3, np.nan], 3: 964982703}, "rows of user, item and rating"),
    ]:
        with pytest.raises(ValueError, match=message):
            hl.MatrixFactorization().fit(pd.DataFrame(columns))


def test_the_padding_of_sparse_blocks_is_no_rating():
    sparse = pytest.importorskip("scipy.sparse")
    assert hl.MatrixFactorization().fit(sparse.bsr_array([[4, 0], [0, 2]], blocksize=(2, 2))).mean == 3


def test_divergence_names_the_setting_and_keeps_the_earlier_model():
    model = hl.MatrixFactorization().fit(*planted())
    before = model.predict(1, 2)
    model.learning_rate = 9
    with pytest.raises(ValueError, match="diverged in epoch 1: learning_rate 9"):
        model.fit(*planted())
    assert model.predict(1, 2) == before


def test_predictions_for_seen_unseen_and_mistyped_ids(model):
    grid = model.predict(model.users[:, None], model.items, clip=False)
    expected = model.user_factors @ model.item_factors.T + model.user_biases[:, None] + model.item_biases
    np.testing.assert_allclose(grid, model.mean + expected, atol=1e-5)
    unseen = model.predict([3, -1, 99], [99, 5, 99])
    np.testing.assert_allclose(
        unseen - model.mean, [model.user_biases[3], model.item_biases[5], 0], atol=1e-6
    )
    assert model.predict([], []).shape == (0,)
    with pytest.raises(TypeError, match="user ids are text, such as '31'"):
        model.predict("31", 2)
    with pytest.raises(TypeError, match="item ids are integers, such as 31"):
        hl.MatrixFactorization().fit([1], ["31"], [4]).predict(1, 31)
    with pytest.raises(RuntimeError, match="not fitted"):
        hl.MatrixFactorization().predict(1, 1)


def test_without_biases():
    model = hl.MatrixFactorization(biases=False, dtype=np.float64).fit(*planted()).fold_in([99], [1], [5])
    assert not model.user_biases.any()
    assert not model.item_biases.any()
    assert model.user_factors.dtype == np.float64
    assert model.user_factors[-1].any()


def test_recommendations_leave_out_what_is_rated(model):
    u, i, _ = planted()
    scores = model.predict(model.users[:, None], model.items, clip=False)
    assert np.array_equal(
        model.recommend(model.users, 3, include_rated=True, by="rating").items, np.argsort(-scores)[:, :3]
    )
    scores[u, i] = -np.inf
    assert np.array_equal(model.recommend(model.users, 5, by="rating").items, np.argsort(-scores)[:, :5])
    assert set(model.recommend(7, 1000).items) == set(range(40)) - set(i[u == 7])
    items, padded = hl.MatrixFactorization().fit([1, 2], ["a", "b"], [1, 5]).recommend([1, 3], by="rating")
    assert items.tolist() == [["b", None], ["b", "a"]]
    assert np.isnan(padded[0, 1])


def test_folded_in_users_are_predicted_about_as_well_as_trained_ones():
    u, i, r = planted(400, 100, 20000)
    test, new = (np.arange(len(u)) % 5 == 0) & (u >= 350), u >= 350
    pick = lambda rows: (u[rows], i[rows], r[rows])  # noqa: E731
    folded = hl.MatrixFactorization().fit(pick(~new)).fold_in(pick(new & ~test))
    assert folded.rmse(pick(test)) < 1.05 * hl.MatrixFactorization().fit(pick(~test)).rmse(pick(test))
    assert not set(folded.recommend(399, 100).items) & set(i[(u == 399) & ~test])


def test_validation_history_and_progress():
    u, i, r = planted()
    notes = []
    with hl.progress(lambda _task, _fraction, note: notes.append(note)):
        model = hl.MatrixFactorization(epochs=6).fit(
            u[200:], i[200:], r[200:], validation=(u[:200], i[:200], r[:200])
        )
    assert model.history[model.best_epoch - 1].validation_rmse == model.rmse(u[:200], i[:200], r[:200])
    assert sum("validation RMSE" in note for note in notes) == 6
    assert hl.MatrixFactorization().fit(u, i, r, validation=0.1).history[0].validation_rmse > 0


def test_saving_loading_and_pickling(model, tmp_path):
    path = tmp_path / "m"
    model.save(path)
    for copy in (hl.MatrixFactorization.load(path), pickle.loads(pickle.dumps(model))):
        assert copy.rank == 6
        assert np.array_equal(
            copy.recommend(model.users).scores, model.recommend(model.users).scores, equal_nan=True
        )
    assert pickle.loads(pickle.dumps(hl.MatrixFactorization(rank=3))).rank == 3

    whole = path.read_bytes()
    for contents, message in [
        (whole[:-9], "cut short"),
        (b"user,item\n", "not a hotloop factorization model"),
        (whole[:8] + b"\3" + whole[9:], "format version 3"),
        (whole[:500] + bytes([whole[500] ^ 1]) + whole[501:], "checksum"),
    ]:
        path.write_bytes(contents)
        with pytest.raises(ValueError, match=message):
            hl.MatrixFactorization.load(path)


def test_the_saved_fixture_loads_and_is_laid_out_as_documented(tmp_path):
    """It holds planted(6, 5, 40) at rank 2, with the users named "user 0" and so on."""
    data = FIXTURE.read_bytes()
    words = np.frombuffer(data, "<u8")
    x = words[:-1] + np.arange(1, len(words), dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        x = (x ^ (x >> np.uint64(shift))) * np.uint64(factor)
    assert x.sum() == words[-1]
    assert struct.unpack_from("<8q", data, 8) == (1, len(data), 4, 2, 6, 36, 5, -1)

    model = hl.MatrixFactorization.load(FIXTURE)
    assert model.users.tolist() == [f"user {n}" for n in range(6)]
    assert np.array_equal(model.user_biases, np.frombuffer(data, "<f4", 6, 128 + 2 * 8 + 6 * 8 + 40))
    assert model.predict("user 2", 3) == pytest.approx(2.1577897, abs=1e-6)
    model.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == data
