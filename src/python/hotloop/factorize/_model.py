from __future__ import annotations

import dataclasses
import numbers
import operator
import os
import warnings
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._arrays import AnyArray, Call, Device
from .._labels import axes_of, check_axes
from .._native import native
from .._pickles import Versioned
from ._ratings import Column, columns_of_pairs, id_array, id_column, ratings_from

_library = native.factorize
_DERIVED = ("_item_ids", "_served_on")
Order = Literal["ranking", "rating"]


class Epoch(NamedTuple):
    training_rmse: float
    validation_rmse: float | None


class _Lists(NamedTuple):
    items: NDArray[Any]
    scores: NDArray[np.float64]


class Recommendations(_Lists):
    """Item ids and their scores, best first.

    Where a user has no item left, the score is NaN and the id is -1, or None among text ids. `by_popularity`
    is true for each user that the model has not seen, whose list is the same as any other such user's.
    """

    by_popularity: NDArray[np.bool_] | np.bool_ = np.False_


class Evaluation(NamedTuple):
    """Means over the `users` that have a relevant held-out item."""

    precision: float
    recall: float
    ndcg: float
    users: int


class RankingSettings(NamedTuple):
    """What a ranking was fitted with, whether given or tuned."""

    rank: int
    confidence: float
    regularization: float


class UnknownUserWarning(UserWarning):
    """A list is only by popularity, because the model has not seen its user."""


@dataclasses.dataclass(eq=False)
class MatrixFactorization(Versioned):
    """Recommends items from ratings or from implicit feedback, such as clicks, and predicts ratings.

    A rating is mean + user bias + item bias + user factors . item factors. `rank` is 32 for ratings unless it
    is given. `learning_rate` and `regularization` apply to ratings scaled to variance 1; without
    `regularization` the penalties are tuned during the run. `patience` is the number of epochs without a
    better validation score that ends training, or 0 for never. `blocks` bounds the threads that work at once;
    0 derives it from the number of ratings. On the CPU, the same `seed` gives the same bits at any number of
    threads.

    For implicit feedback, `rank`, `regularization` and `confidence` are tuned unless they are given, and
    `epochs` is the most sweeps. With `implicit`, the values of any table or matrix are weights, not ratings.

    >>> import hotloop as hl
    >>> model = hl.MatrixFactorization().fit(["ann", "ann", "bob", "cy"], [1, 2, 1, 3], [5, 1, 4, 3])
    >>> model.recommend("bob", n=1, by="rating").items.tolist()
    [3]
    >>> clicks = hl.MatrixFactorization().fit(["ann", "ann", "bob", "cy"], [1, 2, 1, 3])
    >>> clicks.recommend("bob", n=1).items.tolist()
    [2]
    """

    rank: int | None = None
    epochs: int = 20
    seed: int = 0
    _: dataclasses.KW_ONLY
    learning_rate: float = 0.22
    regularization: float | None = None
    biases: bool = True
    patience: int = 5
    blocks: int = 0
    implicit: bool = False
    confidence: float | None = None
    dtype: DTypeLike = "float32"
    device: Device = None

    def __post_init__(self) -> None:
        self.history: list[Epoch] = []
        self.best_epoch: int | None = None  # The one that the model is from, counted from 1.
        self._hold(None)

    def _hold(self, model: Any, device: str = "cpu") -> None:
        self._model: Any = model and _library.Recommender(device, model)
        self._served_on = device
        # Making this takes longer than recommending to one user.
        self._item_ids: NDArray[Any] | None = None

    def fit(
        self,
        users: AnyArray,
        items: AnyArray = None,
        ratings: AnyArray = None,
        *,
        weights: AnyArray = None,
        validation: Any = None,
    ) -> MatrixFactorization:
        """Train on sequences, on scikit-learn's ``X, y``, or on one DataFrame, sparse matrix or dense matrix.

        Ids are integers or str. A repeated pair counts twice, and a NaN rating not at all. Pairs, with or
        without `weights`, and ratings that are all equal are implicit feedback. `validation` is a share of
        the ratings to keep back, or other ratings: a tuple of three sequences, or a table or matrix.
        """
        call = Call(users, items, ratings, weights, device=self.device)
        share = 0.0
        if isinstance(validation, numbers.Real):
            share, validation = float(validation), None
        elif validation is not None:
            validation = ratings_from(call, validation)
        fit = _library.fit(
            call.device,
            self._ratings_from(call, users, items, ratings, weights),
            **{name: _count(name, getattr(self, name), 31) for name in ("epochs", "patience", "blocks")},
            **_ranking_options(self.rank, self.confidence, self.regularization),
            seed=_count("seed", self.seed, 64),
            learning_rate=float(self.learning_rate),
            biases=bool(self.biases),
            precision=np.dtype(self.dtype),
            validation=validation,
            validation_share=share,
        )
        self._hold(fit.model)
        self.best_epoch = fit.epoch
        self.history = [Epoch(epoch.training_rmse, epoch.validation_rmse) for epoch in fit.history]
        return self

    def fit_ranking(
        self, rank: int | None = None, *, confidence: float | None = None, regularization: float | None = None
    ) -> MatrixFactorization:
        """Fit what a model of ratings recommends by, now and not on first use. Unset settings are tuned."""
        options = _ranking_options(rank, confidence, regularization)
        self._hold(_library.fit_ranking(Call(device=self.device).device, self._fitted.model(), **options))
        return self

    def partial_fit(
        self, users: AnyArray, items: AnyArray = None, ratings: AnyArray = None, *, weights: AnyArray = None
    ) -> MatrixFactorization:
        """Learn from further ratings, in any form that `fit` takes. Before any `fit`, this is one.

        Their users are fitted again, and new users and items are added. Known items stay as they are.
        """
        if self._model is None:
            return self.fit(users, items, ratings, weights=weights)
        call = Call(users, items, ratings, weights, device=self.device)
        recommender = self._recommender(call)
        recommender.partial_fit(self._ratings_from(call, users, items, ratings, weights))
        if self._item_ids is not None and len(self._item_ids) != recommender.item_count():
            self._item_ids = None
        return self

    def fold_in(
        self, users: AnyArray, items: AnyArray = None, ratings: AnyArray = None, *, weights: AnyArray = None
    ) -> MatrixFactorization:
        """As `partial_fit`, but a known user is an error, and ratings of unseen items are left out."""
        call = Call(users, items, ratings, weights, device=self.device)
        added = self._ratings_from(call, users, items, ratings, weights)
        self._hold(_library.fold_in(call.device, self._fitted.model(), added))
        return self

    def predict(self, users: AnyArray, items: AnyArray = None, *, clip: bool = True) -> AnyArray:
        """The ratings of pairs, which broadcast, by default clipped to the range of the training ratings.

        Without `items`, `users` has a row for each pair. An unseen user or item gets the mean plus whichever
        bias is known. Ids of the wrong type are an error. Implicit feedback gives its lists' scores.
        """
        if items is None:
            users, items = columns_of_pairs(users)
        if of_users := axes_of(users):
            check_axes({"users": of_users, "items": axes_of(items)})
        call = Call(users, items, device=self.device)
        rows, columns = id_column(call, users, "user"), id_column(call, items, "item")
        return call.result(self._fitted.predict(call.device, *rows, *columns, bool(clip)))

    def rmse(self, users: AnyArray, items: AnyArray = None, ratings: AnyArray = None) -> float:
        """The root mean square error on ratings, in any form that `fit` takes."""
        call = Call(users, items, ratings, device=self.device)
        return float(_library.rmse(call.device, self._predictor, ratings_from(call, users, items, ratings)))

    def recommend(
        self, users: AnyArray, n: int = 10, *, include_rated: bool = False, by: Order = "ranking"
    ) -> Recommendations:
        """The `n` best items that each user has not rated, as two users x n NumPy arrays.

        The best are those that the user is likely to pick and to like; ``by="rating"`` goes by the predicted
        rating alone. One user alone gets flat arrays, cut to the items that are left. An unseen user gets the
        popular items, with an `UnknownUserWarning`.
        """
        call = Call(users, device=self.device)
        column = id_column(call, users, "user")
        ids, outputs = column.flat().native(), self._room_for_lists(column, n)
        unseen = self._recommender(call).recommend(ids, *outputs, _is_by_rating(by), bool(include_rated))
        lists = self._lists(column, *outputs)
        lists.by_popularity = np.zeros(column.values.shape, bool)[()]
        if unseen and by == "ranking":
            positions = _library.positions_in(self._predictor.users.ids, ids)
            lists.by_popularity = positions.reshape(column.values.shape) < 0
            warnings.warn(
                "the model has not seen some of these users, so their lists are only by popularity",
                UnknownUserWarning,
                stacklevel=2,
            )
        return lists

    def similar_items(self, items: AnyArray, n: int = 10, *, by: Order = "ranking") -> Recommendations:
        """The `n` other items most like each item, with the cosines between their factors as scores.

        Similar items are picked by the same users; with ``by="rating"`` they are rated alike.
        """
        call = Call(items, device=self.device)
        column = id_column(call, items, "item")
        outputs = self._room_for_lists(column, n)
        self._recommender(call).similar_items(column.flat().native(), *outputs, _is_by_rating(by))
        return self._lists(column, *outputs)

    def evaluate(
        self,
        users: AnyArray,
        items: AnyArray = None,
        ratings: AnyArray = None,
        *,
        n: int = 10,
        liked: float | None = None,
        by: Order = "ranking",
    ) -> Evaluation:
        """The precision, recall and NDCG of the top `n`, on held-out data in any form that `fit` takes.

        A pair is relevant if the model does not have it already, and its rating, if any, is at least `liked`:
        by default the mean of the training ratings.
        """
        call = Call(users, items, ratings, device=self.device)
        held_out = self._ratings_from(call, users, items, ratings)
        least = None if liked is None else float(liked)
        return Evaluation(
            *self._recommender(call).evaluate(held_out, _count("n", n, 63), least, _is_by_rating(by))
        )

    def score(self, X: AnyArray, y: AnyArray = None) -> float:
        """For scikit-learn: R² of the ratings `y`. Without them, or for implicit feedback, the NDCG at 10."""
        if y is None or self._fitted.model().is_implicit:
            return self.evaluate(X, y).ndcg
        error, variance = self.rmse(X, y) ** 2, float(np.nanvar(np.asarray(y, float)))
        return 1 - error / variance if variance else float(error == 0)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings by name, for scikit-learn."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def set_params(self, **settings: Any) -> MatrixFactorization:
        """Change settings for the next `fit`, for scikit-learn."""
        if unknown := sorted(settings.keys() - self.get_params().keys()):
            raise ValueError(f"there is no setting {unknown[0]!r}; expected one of {list(self.get_params())}")
        vars(self).update(settings)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return self._model is not None

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, RegressorTags, Tags, TargetTags  # Only scikit-learn calls this.

        inputs = InputTags(categorical=True, string=True)
        return Tags(
            "regressor", TargetTags(required=False), regressor_tags=RegressorTags(), input_tags=inputs
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model; an earlier file stays whole until the new one is."""
        _library.save(os.fsencode(path), self._fitted.model())

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, device: Device = None) -> MatrixFactorization:
        """Read what `save` or ``hotloop factorize`` wrote."""
        os.stat(path)  # for Python's own FileNotFoundError
        model = _library.load(os.fsencode(path))
        factors = model.users.factors
        loaded = cls(factors.shape[1], biases=model.has_biases, dtype=factors.dtype.name, device=device)
        loaded.implicit = model.is_implicit
        loaded._hold(model)
        return loaded

    @property
    def users(self) -> NDArray[Any]:
        """The ids, in the order of the rows of `user_factors` and `user_biases`."""
        return id_array(self._predictor.users.ids)

    @property
    def items(self) -> NDArray[Any]:
        """The ids, in the order of the rows of `item_factors` and `item_biases`."""
        if self._item_ids is None:
            self._item_ids = id_array(self._predictor.items.ids)
            self._item_ids.flags.writeable = False
        return self._item_ids

    @property
    def ranking(self) -> RankingSettings | None:
        """The settings of the ranking, or None while a model of ratings has not needed one."""
        settings = self._fitted.model().ranking
        return settings and RankingSettings(*settings)

    @property
    def mean(self) -> float:
        return float(self._predictor.mean)

    @property
    def user_factors(self) -> NDArray[Any]:
        return np.asarray(self._predictor.users.factors)

    @property
    def item_factors(self) -> NDArray[Any]:
        return np.asarray(self._predictor.items.factors)

    @property
    def user_biases(self) -> NDArray[Any]:
        return np.asarray(self._predictor.users.biases)

    @property
    def item_biases(self) -> NDArray[Any]:
        return np.asarray(self._predictor.items.biases)

    @property
    def _fitted(self) -> Any:
        if self._model is None:
            raise RuntimeError("the model is not fitted; call fit or load first")
        return self._model

    @property
    def _predictor(self) -> Any:
        return self._fitted.predictor()

    def _ratings_from(self, call: Call, *data: AnyArray) -> Any:
        return ratings_from(call, *data, implicit=bool(self.implicit))

    def _recommender(self, call: Call) -> Any:
        if call.device != self._served_on:
            self._hold(self._fitted.model(), call.device)
        return self._fitted

    def _room_for_lists(self, owners: Column, n: int) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
        shape = (owners.values.size, min(_count("n", n, 63), len(self.items)))
        return np.empty(shape, np.int32), np.empty(shape)

    def _lists(self, owners: Column, positions: NDArray[np.int32], scores: NDArray[Any]) -> Recommendations:
        try:
            items = self.items.take(positions)
        except IndexError:  # Another thread has just added items.
            items = id_array(self._predictor.items.ids).take(positions)
        if positions.size and (positions[0, -1] if len(positions) == 1 else positions[:, -1].min()) < 0:
            if owners.values.ndim == 0:
                return Recommendations(items[positions >= 0], scores[positions >= 0])
            items[positions < 0] = None if items.dtype == object else -1
        nested = (*owners.values.shape, positions.shape[1])
        return Recommendations(items.reshape(nested), scores.reshape(nested))

    def _stored(self) -> dict[str, Any]:
        stored = {name: value for name, value in vars(self).items() if name not in _DERIVED}
        return stored | {"_model": self._model and _library.to_bytes(self._model.model())}

    def _restore(self, stored: dict[str, Any]) -> None:
        super()._restore(stored)
        self._hold(stored["_model"] and _library.from_bytes(stored["_model"]))


def _is_by_rating(by: str) -> bool:
    if by not in ("ranking", "rating"):
        raise ValueError(f"by is {by!r}; expected 'ranking' or 'rating'")
    return by == "rating"


def _ranking_options(rank: Any, confidence: Any, regularization: Any) -> dict[str, Any]:
    return {
        "rank": None if rank is None else _count("rank", rank, 31),
        "confidence": None if confidence is None else float(confidence),
        "regularization": None if regularization is None else float(regularization),
    }


def _count(name: str, value: Any, bits: int) -> int:
    if not isinstance(value, (int, numbers.Integral)):
        raise TypeError(f"{name} is {value!r}; expected an integer")
    if not 0 <= operator.index(value) < 2**bits:
        raise ValueError(f"{name} is {value}; expected 0 or more, below 2^{bits}")
    return operator.index(value)
