"""Every function aligns its pandas and xarray arguments or refuses them, and no list hides a mask."""

import collections
import json
from pathlib import Path

import numpy as np
import pytest

import hotloop as hl

pd = pytest.importorskip("pandas")
xr = pytest.importorskip("xarray")

SECTION = json.loads((Path(__file__).parents[2] / "apps/examples/levee.json").read_text())
DIFFERENT = "different labels|has the dimension"


def series(values, labels):
    return pd.Series(values, labels)


def data_array(values, labels):
    return xr.DataArray(values, {"row": labels}, "row")


KINDS = pytest.mark.parametrize("labelled", [series, data_array])


@pytest.fixture(scope="module")
def neat():
    return pytest.importorskip("neat")


def population_of(neat, network):
    node = (0, neat.activations.tanh_activation, neat.aggregations.sum_aggregation, 0.1, 1.0, [(-1, 0.5)])
    return hl.neat.Population.from_networks([network([-1, -2], [0], [node])])


@KINDS
def test_neat_rows_meet_their_own_targets_and_weights(neat, labelled):
    population = population_of(neat, neat.nn.FeedForwardNetwork)
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 2)), columns=["a", "b"])
    y = labelled(np.tanh(2.5 * (0.1 + 0.5 * x["a"].to_numpy())), x.index)
    weights = labelled(np.arange(50.0), x.index)
    assert population.loss(x, y, weights=weights)[0] < 1e-28
    assert population.loss(x, pd.DataFrame({"target": y.to_numpy()}))[0] < 1e-28
    for inputs, targets, row_weights in [
        (x[::-1], y, None),
        (x, y, weights[::-1]),
        (x.values, y[::-1], weights),
    ]:
        with pytest.raises(ValueError, match=DIFFERENT):
            population.loss(inputs, targets, weights=row_weights)
        with pytest.raises(ValueError, match=DIFFERENT):
            hl.neat.fitness(inputs, targets, weights=row_weights)._losses_of(population)


def test_neat_dimensions_meet_by_name(neat):
    population = population_of(neat, neat.nn.RecurrentNetwork)
    x = xr.DataArray(np.arange(18.0).reshape(3, 3, 2) / 18, dims=("sequence", "step", "input"))
    y = xr.DataArray(population.activate(x)[0, ..., 0], dims=("sequence", "step"))
    assert population.loss(x, y)[0] < 1e-28
    with pytest.raises(ValueError, match="Y has the dimension 'sequence' where X has 'step'"):
        population.loss(x, y.T)


@KINDS
def test_ratings_meet_their_own_users_and_items(labelled):
    users, items, ratings = (labelled(v, [7, 8, 9, 10]) for v in ([1, 1, 2, 3], [1, 2, 1, 3], [5, 1, 4, 3]))
    model = hl.MatrixFactorization(rank=2).fit(users, items, ratings)
    plain = hl.MatrixFactorization(rank=2).fit(users.values, items.values, ratings.values)
    np.testing.assert_array_equal(model.predict(users, items), plain.predict(users.values, items.values))
    for call in (
        lambda: model.fit(users, items, ratings[::-1]),
        lambda: model.fit([users[::-1], items, ratings]),
        lambda: model.fit(users, items, ratings, validation=(users, items[::-1], ratings)),
        lambda: model.rmse(users.values, items, ratings[::-1]),
        lambda: model.fold_in(users + 10, items[::-1], ratings),
        lambda: model.predict(users, items[::-1]),
    ):
        with pytest.raises(ValueError, match=DIFFERENT):
            call()


def test_the_coordinates_of_a_matrix_are_its_ids():
    matrix = xr.DataArray([[5, np.nan], [2, 1]], {"user": [1, 0], "item": ["b", "a"]})
    model, expected = (hl.MatrixFactorization(rank=2).fit(form) for form in (matrix, matrix.to_pandas()))
    assert model.predict(1, "b") == expected.predict(1, "b") > model.predict(0, "b")


def test_textbook_factors_meet_their_own_rows_and_columns():
    rng = np.random.default_rng(0)
    r = pd.DataFrame(rng.random((4, 3)), list("abcd"), list("xyz"))
    p, q = pd.DataFrame(rng.random((4, 2)), r.index), pd.DataFrame(rng.random((2, 3)), columns=r.columns)
    expected = hl.matrix_factorization(r.values, p.values, q.values, 2)[2]
    assert hl.matrix_factorization(r, p, q, 2)[2] == hl.matrix_factorization(r, p, q.T, 2)[2] == expected
    for first, second in [(p[::-1], q), (p, q[::-1]), (p, q.T[::-1])]:
        with pytest.raises(ValueError, match=DIFFERENT):
            hl.matrix_factorization(r, first, second, 2)


def degree_days(tmean, **parameters):
    return hl.crop.develop(tmean, model="degree_days", **parameters)


def test_crop_goes_on_in_the_cells_that_it_left():
    tmean = pd.DataFrame({"cold": [11.0, 11.0], "warm": [30.0, 30.0]})
    first = degree_days(tmean, threshold=30)
    second = degree_days(tmean[["warm", "cold"]], threshold=30, after=first)
    assert second.final.to_dict() == {"warm": 80, "cold": 4}
    assert second.first_day.to_dict() == {"warm": 1, "cold": hl.crop.NEVER}


@KINDS
def test_crop_parameters_meet_their_own_cells(labelled):
    da = pytest.importorskip("dask.array")
    tmean, base = pd.DataFrame({"a": [20.0, 20.0], "b": [30.0, 30.0]}), labelled([5.0, 10.0], ["a", "b"])
    assert degree_days(tmean, base=base).final.tolist() == [30, 40]
    lazy_start = da.zeros(2, dtype=int)
    assert degree_days(tmean, base=series([10.0, 5], ["b", "a"]), start=lazy_start).final.tolist() == [30, 40]
    for call in (
        lambda: degree_days(tmean, base=data_array([10.0, 5.0], ["b", "a"])),
        lambda: degree_days(tmean.values, base=base, threshold=base[::-1]),
        lambda: degree_days(da.from_array(tmean.values), base=base, threshold=base[::-1]),
    ):
        with pytest.raises(ValueError, match=DIFFERENT):
            call()


def test_crop_grids_meet_by_name():
    tmean = xr.DataArray(np.full((3, 2, 2), 20.0), {"y": [0, 1], "x": [5, 6]}, ("time", "y", "x"))
    base = xr.DataArray([[1.0, 2], [3, 4]], {"y": [0, 1], "x": [5, 6]})
    extremes = xr.Dataset({"tmin": tmean - base, "tmax": (tmean + base).T})
    for weather, bases in [(tmean, base.T), (tmean, base.to_pandas()), (extremes, base)]:
        np.testing.assert_array_equal(degree_days(weather, base=bases).final, 3 * (20 - base))
    with pytest.raises(ValueError, match=DIFFERENT):
        degree_days(tmean, base=base.to_pandas().T)
    with pytest.raises(ValueError, match=DIFFERENT):
        degree_days(tmean.values, base=base, threshold=base.T)


def test_a_function_checks_pandas_beside_xarray_and_dask():
    da = pytest.importorskip("dask.array")
    product, weights = hl.vectorize("x * y * z"), series([1.0, 2.0], ["a", "b"])
    grid = xr.DataArray(np.ones((3, 2)), {"cell": ["a", "b"]}, ("time", "cell"))
    assert product(grid, weights, 1)[0].values.tolist() == [1, 2]
    assert hl.scan("s + x", weights, grid, axis="time")[-1].values.tolist() == [4, 5]
    for call in (
        lambda: product(grid, weights[::-1], 1),
        lambda: product(da.ones(2), weights, weights[::-1]),
        lambda: hl.scan("s + x", weights[::-1], grid, axis="time"),
        lambda: hl.scan("s + x * y", weights[::-1], grid.values, weights),
        lambda: hl.sum([weights, weights[::-1]], axis=0),
    ):
        with pytest.raises(ValueError, match=DIFFERENT):
            call()


def test_circles_are_read_by_their_labels():
    found = hl.slope.analyze(SECTION, circles_only=True)
    frame = pd.DataFrame([found.circle])[["radius", "xc", "yc"]]
    expected = pytest.approx(found.factor_of_safety, rel=1e-5)
    assert hl.slope.factors_of_safety(SECTION, frame)[0] == expected
    assert hl.slope.factors_of_safety(SECTION, xr.DataArray(frame))[0] == expected
    assert hl.slope.analyze(SECTION, circle=frame.iloc[0]).factor_of_safety == expected
    with pytest.raises(ValueError, match="expected xc, yc and radius"):
        hl.slope.factors_of_safety(SECTION, frame.rename(columns={"radius": "r"}))


def as_lists(array, rng):
    """`array` taken apart to a random depth, as lists, tuples and deques."""
    if np.ndim(array) == 0:
        return array
    parts = [as_lists(part, rng) if rng.random() < 0.6 else part for part in array]
    return (list, tuple, collections.deque)[rng.integers(3)](parts)


@pytest.mark.parametrize("seed", range(20))
def test_lists_of_masked_arrays_are_the_masked_array(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(2, 4, rng.integers(1, 4))
    whole = np.ma.array(
        rng.integers(0, 99, shape), mask=rng.random(shape) < 0.3, dtype=("i8", "f4")[seed % 2]
    )
    whole.mask.flat[0] = False
    nested = as_lists(whole, rng)
    assert hl.sum(nested, axis=0).tolist() == whole.sum(axis=0).tolist()
    assert (hl.max(nested), hl.max(nested).dtype) == (whole.max(), whole.dtype)


def test_every_function_sees_the_masks_in_a_list(neat):
    da = pytest.importorskip("dask.array")
    rows = [np.ma.array([12.0, 30.0], mask=[0, 1]), np.ma.array([13.0, 14.0])]
    assert hl.sum([pd.array([1, None], "Int64"), [2, 3]]) == 6
    assert hl.vectorize("x * y")(rows, 2.0).tolist() == [[24, None], [26, 28]]
    assert hl.vectorize("x * y")(rows, da.full(2, 2.0)).compute().tolist() == [[24, None], [26, 28]]
    assert degree_days(rows).final.tolist() == [5, None]
    assert hl.MatrixFactorization(rank=1).fit(rows).mean == 13
    for call in (
        lambda: population_of(neat, neat.nn.FeedForwardNetwork).activate(rows),
        lambda: hl.MatrixFactorization().fit([1, 2], [1, 2], [3, 4]).predict(rows, 1),
        lambda: hl.MatrixFactorization().fit(np.ma.array(["a", "b"], mask=[0, 1]), [1, 2], [3, 4]),
        lambda: hl.slope.sweep(SECTION, cohesion=rows[0]),
        lambda: hl.slope.sweep(SECTION, cohesion=list(rows[0])),
    ):
        with pytest.raises(ValueError, match="missing"):
            call()
    ground = np.ma.array(SECTION["ground"])
    ground[1, 1] = np.ma.masked
    with pytest.raises(ValueError, match="ground"):
        hl.slope.analyze(SECTION | {"ground": list(ground)})
