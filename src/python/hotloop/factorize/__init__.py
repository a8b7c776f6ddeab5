"""Matrix factorization of ratings: the textbook loop, and a model to predict and recommend with."""

from ._model import Epoch, MatrixFactorization, Recommendations
from ._textbook import matrix_factorization

__all__ = ["Epoch", "MatrixFactorization", "Recommendations", "matrix_factorization"]
