"""What Python does for a class behind the scenes: the methods that it calls unnamed, or writes itself."""

import dataclasses
import enum
import types
from collections.abc import Container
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
_HARMLESS = ("__init__", "__new__", "__repr__", "__str__", "__format__", "__annotate__", "__annotate_func__")
# An instance of a subclass is captured as its plain value.
PLAIN_TYPES = (int, float, str, dict)
_HARMLESS_BASES = ("object", "ABC", "Generic", "Protocol")


def is_generated(method: Any) -> bool:
    """Whether `dataclasses` wrote it."""
    return isinstance(method, types.FunctionType) and method.__code__.co_qualname.startswith("__create_fn__.")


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
            defaults[field.name] = outer["not_given_"] = "<factory>"
            value = f"make_{field.name}_()" + (
                f" if {value} is not_given_ else {value}" if field.init else ""
            )
        elif field.default is not dataclasses.MISSING:
            (defaults if field.init else outer)[field.name] = field.default
        elif not field.init:
            continue
        if field in stored:
            lines.append(f"self.{field.name} = {value}")
    lines.append(f"self.__post_init__({passed_on})" if hasattr(kind, "__post_init__") else "pass")
    names = [field.name for field in sorted(fields, key=lambda field: field.kw_only is True) if field.init]
    return f"def {kind.__name__}(self, {', '.join(names)}): {'; '.join(lines)}", outer, defaults


def _is_users_descriptor(member: Any) -> bool:
    kind = type(member)
    is_descriptor = hasattr(kind, "__set__") or (hasattr(kind, "__get__") and not callable(member))
    return is_descriptor and not is_from_library(kind)


def subclass_problem(value: object) -> str | None:
    """Why an instance of a subclass of int, float, str or dict cannot be taken for the plain one."""
    kind = type(value)
    plain = next((base for base in PLAIN_TYPES if isinstance(value, base)), kind)
    for base in () if kind is plain else kind.__mro__:
        for name, member in () if is_from_library(base) else vars(base).items():
            is_own = isinstance(member, types.FunctionType | property) and not is_from_library(member)
            changes_it = (
                hasattr(plain, name) or name.startswith("__") or name == "value"
            ) and name not in _HARMLESS
            if is_own and changes_it:
                return f"{kind.__name__} overrides {name}, which is not supported; use a {plain.__name__}"
    return None


def class_problem(kind: type, supported_hooks: Container[str] = ()) -> str | None:
    """Why instances of a class cannot be taken for a plain bag of attributes."""
    if kind is types.SimpleNamespace or issubclass(kind, enum.Enum):
        return None
    if not is_from_library(type(kind)) and "__call__" in vars(type(kind)):
        return f"the metaclass of {kind.__name__} defines __call__, which is not supported; use a function"
    is_record = issubclass(kind, tuple) and hasattr(kind, "_fields")
    for base in kind.__mro__:
        is_harmless = base is not kind and (is_record or base.__name__ in _HARMLESS_BASES)
        if is_from_library(base) and not is_harmless:
            return f"a {kind.__name__} is not supported; take out the numbers or NumPy arrays that you need"
        hooks = [name for name in _HOOKS if name in vars(base) and (is_record or name not in supported_hooks)]
        if ("_fields" if is_record else "__dataclass_fields__") in vars(base):
            # These come with hooks of their own. To use any other of the user's is an error.
            unseen = (
                (*_UNSEEN_HOOKS, "__iter__", "__contains__") if is_record else ("__new__", *_UNSEEN_HOOKS)
            )
            hooks = [name for name in hooks if name in unseen and not is_generated(vars(base)[name])]
        hooks += [
            f"a descriptor {name}" for name, member in vars(base).items() if _is_users_descriptor(member)
        ]
        if hooks and not is_from_library(base):
            return f"{kind.__name__} defines {hooks[0]}, which is not supported; use plain attributes"
    return None
