from __future__ import annotations

import dataclasses
import numbers
import operator
import os
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._arrays import AnyArray, Call, Device
from .._labels import axes_of, check_axes
from .._native import native
from .._pickles import Versioned
from ._ratings import id_array, id_column, ratings_from

_library = native.factorize
_DERIVED = ("_item_ids", "_recommenders")


class Epoch(NamedTuple):
    training_rmse: float
    validation_rmse: float | None


class Recommendations(NamedTuple):
    """Item ids and their unclipped predictions, best first.

    Where a user has no item left, the score is NaN and the id is -1, or None among text ids.
    """

    items: NDArray[Any]
    scores: NDArray[np.float64]


@dataclasses.dataclass(eq=False)
class MatrixFactorization(Versioned):
    """Predicts a rating as mean + user bias + item bias + user factors . item factors.

    `learning_rate` and `regularization` apply to ratings scaled to variance 1; without `regularization` the
    penalties are tuned during the run. `patience` is the number of epochs without a better validation score
    that ends training, or 0 for never. `blocks` bounds the threads that work at once; 0 derives it from the
    number of ratings. On the CPU, the same `seed` gives the same bits at any number of threads.

    >>> import hotloop as hl
    >>> model = hl.MatrixFactorization().fit(["ann", "ann", "bob", "cy"], [1, 2, 1, 3], [5, 1, 4, 3])
    >>> model.recommend("bob", n=1).items.tolist()
    [3]
    """

    rank: int = 32
    epochs: int = 20
    seed: int = 0
    _: dataclasses.KW_ONLY
    learning_rate: float = 0.22
    regularization: float | None = None
    biases: bool = True
    patience: int = 5
    blocks: int = 0
    dtype: DTypeLike = "float32"
    device: Device = None

    def __post_init__(self) -> None:
        self.history: list[Epoch] = []
        self.best_epoch: int | None = None  # The one that the model is from, counted from 1.
        self._hold(None)

    def _hold(self, model: Any) -> None:
        self._model: Any = model
        # Making either of these takes longer than recommending to one user.
        self._item_ids: NDArray[Any] | None = None
        self._recommenders: dict[Any, Any] = {}

    def fit(
        self, users: AnyArray, items: AnyArray = None, ratings: AnyArray = None, *, validation: Any = None
    ) -> MatrixFactorization:
        """Train on three sequences, or on one DataFrame, SciPy sparse matrix, or dense matrix with NaN.

        Ids are integers or str. A repeated pair counts twice, and a NaN rating not at all. `validation` is a
        share of the ratings to keep back, or other ratings: a tuple of three sequences, or a table or matrix.
        """
        call = Call(users, items, ratings, device=self.device)
        share = 0.0
        if isinstance(validation, numbers.Real):
            share, validation = float(validation), None
        elif validation is not None:
            validation = ratings_from(call, validation)
        fit = _library.fit(
            call.device,
            ratings_from(call, users, items, ratings),
            **{
                name: _count(name, getattr(self, name), 31)
                for name in ("rank", "epochs", "patience", "blocks")
            },
            seed=_count("seed", self.seed, 64),
            learning_rate=float(self.learning_rate),
            regularization=None if self.regularization is None else float(self.regularization),
            biases=bool(self.biases),
            precision=np.dtype(self.dtype),
            validation=validation,
            validation_share=share,
        )
        self._hold(fit.model)
        self.best_epoch = fit.epoch
        self.history = [Epoch(epoch.training_rmse, epoch.validation_rmse) for epoch in fit.history]
        return self

    def predict(self, users: AnyArray, items: AnyArray, *, clip: bool = True) -> AnyArray:
        """The ratings of pairs, which broadcast, by default clipped to the range of the training ratings.

        An unseen user or item gets the mean plus whichever bias is known. Ids of the wrong type are an error.
        """
        check_axes({"users": axes_of(users), "items": axes_of(items)})
        call = Call(users, items, device=self.device)
        columns = id_column(call, users, "user").native(), id_column(call, items, "item").native()
        return call.result(_library.predict(call.device, self._fitted, *columns, bool(clip)))

    def rmse(self, users: AnyArray, items: AnyArray = None, ratings: AnyArray = None) -> float:
        """The root mean square error on ratings, in any form that `fit` takes."""
        call = Call(users, items, ratings, device=self.device)
        return float(_library.rmse(call.device, self._fitted, ratings_from(call, users, items, ratings)))

    def recommend(self, users: AnyArray, n: int = 10, *, include_rated: bool = False) -> Recommendations:
        """The `n` best items that each user has not rated, as two users x n NumPy arrays.

        One user alone gets flat arrays, cut to the items that are left.
        """
        call = Call(users, device=self.device)
        column = id_column(call, users, "user")
        shape = (column.values.size, min(_count("n", n, 63), len(self._fitted.items.ids)))
        positions, scores = np.empty(shape, np.int32), np.empty(shape)
        if call.device not in self._recommenders:
            self._recommenders[call.device] = _library.Recommender(call.device, self._fitted)
        self._recommenders[call.device].recommend(
            column.flat().native(), positions, scores, bool(include_rated)
        )
        items = self.items.take(positions)
        if positions.size and (positions[0, -1] if len(positions) == 1 else positions[:, -1].min()) < 0:
            if column.values.ndim == 0:
                return Recommendations(items[positions >= 0], scores[positions >= 0])
            items[positions < 0] = None if items.dtype == object else -1
        nested = (*column.values.shape, shape[1])
        return Recommendations(items.reshape(nested), scores.reshape(nested))

    def fold_in(
        self, users: AnyArray, items: AnyArray = None, ratings: AnyArray = None
    ) -> MatrixFactorization:
        """Add new users from their ratings, in any form that `fit` takes, without retraining."""
        call = Call(users, items, ratings, device=self.device)
        self._hold(_library.fold_in(call.device, self._fitted, ratings_from(call, users, items, ratings)))
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model; an earlier file stays whole until the new one is."""
        _library.save(os.fsencode(path), self._fitted)

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, device: Device = None) -> MatrixFactorization:
        """Read what `save` or ``hotloop factorize`` wrote."""
        os.stat(path)  # for Python's own FileNotFoundError
        model = _library.load(os.fsencode(path))
        factors = model.users.factors
        loaded = cls(factors.shape[1], biases=model.has_biases, dtype=factors.dtype.name, device=device)
        loaded._hold(model)
        return loaded

    @property
    def users(self) -> NDArray[Any]:
        """The ids, in the order of the rows of `user_factors` and `user_biases`."""
        return id_array(self._fitted.users.ids)

    @property
    def items(self) -> NDArray[Any]:
        """The ids, in the order of the rows of `item_factors` and `item_biases`."""
        if self._item_ids is None:
            self._item_ids = id_array(self._fitted.items.ids)
            self._item_ids.flags.writeable = False
        return self._item_ids

    @property
    def mean(self) -> float:
        return float(self._fitted.mean)

    @property
    def user_factors(self) -> NDArray[Any]:
        return np.asarray(self._fitted.users.factors)

    @property
    def item_factors(self) -> NDArray[Any]:
        return np.asarray(self._fitted.items.factors)

    @property
    def user_biases(self) -> NDArray[Any]:
        return np.asarray(self._fitted.users.biases)

    @property
    def item_biases(self) -> NDArray[Any]:
        return np.asarray(self._fitted.items.biases)

    @property
    def _fitted(self) -> Any:
        if self._model is None:
            raise RuntimeError("the model is not fitted; call fit or load first")
        return self._model

    def _stored(self) -> dict[str, Any]:
        stored = {name: value for name, value in vars(self).items() if name not in _DERIVED}
        return stored | {"_model": self._model and _library.to_bytes(self._model)}

    def _restore(self, stored: dict[str, Any]) -> None:
        super()._restore(stored)
        self._hold(stored["_model"] and _library.from_bytes(stored["_model"]))


def _count(name: str, value: Any, bits: int) -> int:
    if not isinstance(value, (int, numbers.Integral)):
        raise TypeError(f"{name} is {value!r}; expected an integer")
    if not 0 <= operator.index(value) < 2**bits:
        raise ValueError(f"{name} is {value}; expected 0 or more, below 2^{bits}")
    return operator.index(value)
