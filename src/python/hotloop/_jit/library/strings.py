"""Strings. Compiled code stores and compares them, and Python does the rest."""

from typing import Any

from hotloop._jit import primitives as p
from hotloop._jit.library.registry import FUNCTIONS, defines


@defines("print")
def _print(*values: Any, sep: Any = " ", end: Any = "\n", flush: Any = False) -> None:
    p.host("print", None, values, sep, end, flush)


def _function(name: str, like: Any) -> Any:
    return lambda *arguments: p.host(name, like, *arguments)


def _method(name: str, like: Any) -> Any:
    return lambda *arguments: p.host("method", like, name, *arguments)


def _operator(name: str, like: Any) -> Any:
    return lambda *operands: p.host("operator", like, name, *operands)


_METHODS = {
    "": "format lower upper strip lstrip rstrip replace title capitalize zfill ljust rjust center",
    0: "count find rfind index",
}
FUNCTIONS |= {
    f"str.{name}": _method(name, like) for like, names in _METHODS.items() for name in names.split()
}
FUNCTIONS |= {
    f"str.{name}": _method(name, True)
    for name in "startswith endswith isdigit isalpha isalnum isspace isupper islower".split()
}
FUNCTIONS |= {f"str.__{name}__": _operator(name, "") for name in ("add", "mul", "mod", "getitem")}
FUNCTIONS |= {name: _function(name, "") for name in ("str", "repr", "format", "chr", "bin", "hex")}
FUNCTIONS |= {
    "ord": _function("ord", 0),
    "str.__contains__": _operator("contains", True),
    "str.__iter__": lambda text: p.host("list", [""], text),
    "str.__len__": p.size,
    "str.__rmul__": _operator("mul", ""),
    "str.join": lambda text, pieces: p.host("method", "", "join", text, list(pieces)),
    "str.split": lambda *arguments: p.host("method", [""], "split", *arguments),
}
