"""Matrix factorization: the textbook loop, and a model to predict and recommend with."""

from ._model import (
    Epoch,
    Evaluation,
    MatrixFactorization,
    RankingSettings,
    Recommendations,
    UnknownUserWarning,
)
from ._textbook import matrix_factorization

__all__ = [
    "Epoch",
    "Evaluation",
    "MatrixFactorization",
    "RankingSettings",
    "Recommendations",
    "UnknownUserWarning",
    "matrix_factorization",
]
