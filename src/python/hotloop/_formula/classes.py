"""What Python does for a class behind the scenes: the methods that it calls unnamed, or writes itself."""

import dataclasses
import enum
import types
from typing import Any

from hotloop._formula.library import is_from_library

# Methods that run without being named.
IMPLICIT = frozenset(
    f"__{prefix}{name}__"
    for prefix in ("", "r", "i")
    for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul")
) | frozenset(
    f"__{name}__" for name in "init call neg abs bool len getitem setitem eq ne lt le gt ge".split()
)
_UNSEEN_HOOKS = ("__getattribute__", "__setattr__")
_HOOKS = ("__new__", "__getattr__", *_UNSEEN_HOOKS, "__iter__", "__contains__")
_HARMLESS_BASES = ("object", "ABC", "Generic", "Protocol")


def is_generated(method: Any) -> bool:
    """Whether `dataclasses` wrote it."""
    return isinstance(method, types.FunctionType) and method.__code__.co_filename == "<string>"


def dataclass_comparisons(kind: Any) -> dict[str, str]:
    """The text of each comparison that a dataclass may have been given."""
    names = [field.name for field in dataclasses.fields(kind) if field.compare]
    left, right = ("".join(f"{side}.{name}, " for name in names) for side in "ab")
    return {
        f"__{name}__": f"def compare(a, b): return type(a) is type(b) and ({left}) {symbol} ({right})"
        for name, symbol in {"eq": "==", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items()
    }


def dataclass_init(kind: Any) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """The text, outer names and defaults of a dataclass's __init__."""
    stored = dataclasses.fields(kind)
    # An InitVar is an argument of __init__ that only goes on to __post_init__.
    fields = [
        field for field in kind.__dataclass_fields__.values() if field._field_type.name != "_FIELD_CLASSVAR"
    ]
    passed_on = ", ".join(field.name for field in fields if field not in stored)
    lines = []
    outer: dict[str, Any] = {}
    defaults: dict[str, Any] = {}
    for field in fields:
        value = field.name
        if field.default_factory is not dataclasses.MISSING:
            outer[f"make_{field.name}_"] = field.default_factory
            defaults[field.name] = None
            value = f"make_{field.name}_()" + (f" if {value} is None else {value}" if field.init else "")
        elif field.default is not dataclasses.MISSING:
            (defaults if field.init else outer)[field.name] = field.default
        elif not field.init:
            continue
        if field in stored:
            lines.append(f"self.{field.name} = {value}")
    lines.append(f"self.__post_init__({passed_on})" if hasattr(kind, "__post_init__") else "pass")
    names = [field.name for field in sorted(fields, key=lambda field: field.kw_only is True) if field.init]
    return f"def {kind.__name__}(self, {', '.join(names)}): {'; '.join(lines)}", outer, defaults


def class_problem(kind: type) -> str | None:
    """Why instances of a class cannot be taken for a plain bag of attributes."""
    if kind is types.SimpleNamespace or issubclass(kind, enum.Enum):
        return None
    is_record = issubclass(kind, tuple) and hasattr(kind, "_fields")
    for base in kind.__mro__:
        is_harmless = base is not kind and (is_record or base.__name__ in _HARMLESS_BASES)
        if is_from_library(base) and not is_harmless:
            return f"a {kind.__name__} is not supported; take out the numbers or NumPy arrays that you need"
        hooks = [name for name in _HOOKS if name in vars(base)]
        if ("_fields" if is_record else "__dataclass_fields__") in vars(base):
            # These come with hooks, and to use any other of the user's is an error.
            hooks = [name for name in hooks if name in _UNSEEN_HOOKS and not is_generated(vars(base)[name])]
        if hooks and not is_from_library(base):
            return f"{kind.__name__} defines {hooks[0]}, which is not supported; use plain attributes"
    return None
