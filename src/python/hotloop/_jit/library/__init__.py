"""Python's and NumPy's functions, written in the subset that `jit` compiles. Python itself never runs them.

Here a variable may hold an array expression that has not been computed, and a loop over a tuple is unrolled.
"""

from hotloop._jit.library import (
    algebra,
    arrays,
    columns,
    elementwise,
    indexing,
    iterators,
    numbers,
    randomness,
    reductions,
    sequences,
    strings,
    tables,
    vectorized,
)
from hotloop._jit.library.registry import FUNCTIONS

__all__ = [
    "FUNCTIONS", "IMPLICIT", "TYPES", "algebra", "arrays", "columns", "elementwise", "indexing", "iterators",
    "numbers", "randomness", "reductions", "sequences", "strings", "tables", "vectorized",
]  # fmt: skip

TYPES = ("number", "ndarray", "list", "tuple", "dict", "set", "str", "range", "pandas")
# The compiler calls these unasked.
IMPLICIT = (
    *("list", "contains", "convert", "tuple_of_any_length", "numpy.array", "numpy.asarray", "numpy.matmul"),
    *(name for name in FUNCTIONS if name.endswith("__")),
)
