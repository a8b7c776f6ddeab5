"""What some syntax stands for (see ../syntax.py)."""

from typing import Any

from hotloop._jit import primitives as p


def raise_(*exception_and_arguments: Any) -> None:
    p.host("raise", None, *exception_and_arguments)


def matches(exception: Any, kinds: Any) -> Any:
    return p.host("matches", True, exception, kinds)


def formatted(*pieces: Any) -> Any:
    return p.host("formatted", "", *pieces)


def delete(container: Any, index: Any) -> None:
    container.__delitem__(index)


def yield_all(consumer: Any, items: Any) -> None:
    for item in items:
        p.yield_to(consumer, item)


def set_of_constants(items: Any) -> Any:
    return {item for item in items}.copy()  # noqa: C416
