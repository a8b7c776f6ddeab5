"""Python's and NumPy's functions, written in the subset that `jit` compiles. Python itself never runs them.

Here a variable may hold an array expression that has not been computed, and a loop over a tuple is unrolled.
"""

from hotloop._jit.library import (
    algebra,
    arrays,
    caches,
    columns,
    complexes,
    deques,
    elementwise,
    indexing,
    iterators,
    numbers,
    parts,
    quantiles,
    randomness,
    reductions,
    routines,
    sequences,
    sets,
    shapes,
    strings,
    tables,
    vectorized,
)
from hotloop._jit.library.registry import FUNCTIONS

__all__ = [
    "FUNCTIONS", "IMPLICIT", "TYPES", "algebra", "arrays", "caches", "columns", "complexes", "deques",
    "elementwise", "indexing", "iterators", "numbers", "parts", "quantiles", "randomness", "reductions",
    "routines", "sequences", "sets", "shapes", "strings", "tables", "vectorized",
]  # fmt: skip

TYPES = ("number", "ndarray", "list", "tuple", "dict", "set", "str", "range", "view", "pandas")
# The compiler calls these unasked.
IMPLICIT = (
    "list",
    "contains",
    "convert",
    "tuple_of_any_length",
    "numpy.array",
    "numpy.asarray",
    "numpy.matmul",
)

# The dtype of their result follows from that of a list among their first arguments.
_OF_ONE_ARRAY = """
    amax amin around atleast_1d atleast_2d clip copy cumprod cumsum diag diff empty_like flip full_like
    max min nanmax nanmin nansum ones_like prod ptp ravel reshape roll round sum take transpose zeros_like
""".split()
for _count, _names in (
    (1, _OF_ONE_ARRAY),
    (2, ("append", "convolve", "dot", "matmul", "outer", "tensordot", "vdot")),
):
    for _name in _names:
        FUNCTIONS[f"numpy.{_name}"] = arrays.taking_arrays(FUNCTIONS[f"numpy.{_name}"], _count)
for _name in ("column_stack", "concatenate", "hstack", "stack", "vstack"):
    FUNCTIONS[f"numpy.{_name}"] = arrays.joining_arrays(FUNCTIONS[f"numpy.{_name}"])
