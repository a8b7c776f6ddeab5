"""Values with a meaning of their own in the library functions that are written in the compiled subset."""

import dataclasses
from typing import Any


@dataclasses.dataclass
class Refusal:
    """Code that can reach one of these is refused."""

    advice: str


@dataclasses.dataclass
class Builtin:
    """One of the compiler's own functions."""

    name: str


# The numbers in a value, as NumPy's scalars.
as_numpy: Any = Builtin("hotloop.as_numpy")
# The operand of a reduction. It tells the compiler why an argument is needed whole.
reduced: Any = Builtin("hotloop.reduced")
