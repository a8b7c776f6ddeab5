"""A call like an earlier one stays in C++, and yet sees every change. Most cases share two kernels."""

import dataclasses
import enum
import functools
import gc
import inspect
import math
import sys
import types
import weakref
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import hotloop as hl
from hotloop import formula

X = np.array([1.0, 2.0])
FACTOR = 2.0


def repeated(call):
    """The result of a second call, which must do without Python's path and agree with the first."""
    first = call()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(formula, "Application", None)
        second = call()
    assert type(second) is type(first)
    assert_array_equal(second, first, strict=True)
    return second


class Base:
    factor = 2.0

    def times(self, x):
        return x * self.factor


class Triple:
    factor = 3.0


class Slotted:
    __slots__ = ("factor",)


class Pair(NamedTuple):
    values: list
    spare: float = 0.0


def a_global(patch):
    return lambda x: x * FACTOR, lambda: patch.setitem(globals(), "FACTOR", 3.0)


def a_builtin_that_gets_hidden(patch):
    return lambda x: x * min(2.0, 3.0), lambda: patch.setitem(globals(), "min", max)


def a_cell(patch):
    factor = 2.0

    def change():
        nonlocal factor
        factor = 3.0

    return lambda x: x * factor, change


def a_default(patch):
    def function(x, factor=2.0):
        return x * factor

    return function, lambda: patch.setattr(function, "__defaults__", (3.0,))


def a_keyword_default(patch):
    def function(x, *, factor=2.0):
        return x * factor

    return function, lambda: function.__kwdefaults__.update(factor=3.0)


def the_code(patch):
    def function(x):
        return x * 2.0

    def reloaded(x):
        return x * 3.0

    return function, lambda: patch.setattr(function, "__code__", reloaded.__code__)


def a_module_attribute(patch):
    settings = types.ModuleType("settings")
    settings.factor = 2.0
    return lambda x: x * settings.factor, lambda: patch.setattr(settings, "factor", 3.0)


def an_import(patch):
    def function(x):
        from imported_settings import factor

        return x * factor

    def install(factor):
        module = types.ModuleType("imported_settings")
        module.factor = factor
        patch.setitem(sys.modules, module.__name__, module)

    install(2.0)
    return function, lambda: install(3.0)


def a_ufunc(patch):
    chosen = [np.minimum]
    return lambda x: x * chosen[0](2.0, 3.0), lambda: chosen.__setitem__(0, np.maximum)


def a_list_in_a_record(patch):
    pair = Pair([2.0])
    return lambda x: x * pair.values[-1], lambda: pair.values.append(3.0)


def a_long_list(patch):
    values = [2.0] * 100
    return lambda x: x * values[70], lambda: values.__setitem__(70, 3.0)


def a_dict_key(patch):
    table = {"other": [1]}
    return lambda x: x * table.get("factor", 2.0), lambda: table.update(factor=3.0)


def a_set(patch):
    flags = {"a"}
    return lambda x: x * (3.0 if "b" in flags else 2.0), lambda: flags.add("b")


def an_array_item(patch):
    values = np.full((3, 4), 2.0)[:, ::2]
    return lambda x: x * values[2, 1], lambda: values.__setitem__((2, 1), 3.0)


def an_array_of_rank_zero(patch):
    value = np.array(2.0)
    return lambda x: x * value, lambda: value.fill(3.0)


def the_sign_of_zero(patch):
    zero = [-0.0]
    return lambda x: x * (2.5 + math.copysign(0.5, zero[0])), lambda: zero.__setitem__(0, 0.0)


def an_attribute_that_hides_the_class(patch):
    model = Base()
    return model.times, lambda: setattr(model, "factor", 3.0)


def a_base_class(patch):
    class Derived(Base):
        pass

    return Derived().times, lambda: patch.setattr(Base, "factor", 3.0)


def an_override(patch):
    class Derived(Base):
        pass

    return Derived().times, lambda: setattr(Derived, "factor", 3.0)


def the_bases(patch):
    class Derived(Base):
        pass

    return Derived().times, lambda: setattr(Derived, "__bases__", (Triple, Base))


def the_class(patch):
    model = Base()
    return lambda x: x * model.factor, lambda: setattr(model, "__class__", Triple)


def a_slot(patch):
    model = Slotted()
    model.factor = 2.0
    return lambda x: x * model.factor, lambda: setattr(model, "factor", 3.0)


def a_dataclass_field(patch):
    model = dataclasses.make_dataclass("Model", ["factor"])(2.0)
    return lambda x: x * model.factor, lambda: setattr(model, "factor", 3.0)


def an_enum_member(patch):
    kinds = enum.Enum("Kinds", {"two": 2.0, "three": 3.0})
    chosen = [kinds.two]
    return lambda x: x * chosen[0].value, lambda: chosen.__setitem__(0, kinds.three)


def a_partial(patch):
    function = functools.partial(lambda x, factor: x * factor, factor=2.0)
    return function, lambda: function.keywords.update(factor=3.0)


def a_cached_helper(patch):
    factors = [2.0]
    helper = functools.cache(lambda: factors[0])
    return lambda x: x * helper(), lambda: factors.__setitem__(0, 3.0)


def two_objects_that_become_one(patch):
    both = [Base(), Base()]
    return lambda x: x * (3.0 if both[0] is both[1] else 2.0), lambda: both.__setitem__(1, both[0])


def one_object_that_becomes_two(patch):
    both = [Base()] * 2
    return lambda x: x * (2.0 if both[0] is both[1] else 3.0), lambda: both.__setitem__(1, Base())


CHANGES = [
    case
    for case in list(globals().values())
    if inspect.isfunction(case) and "patch" in inspect.signature(case).parameters
]


@pytest.mark.parametrize("case", CHANGES)
def test_a_change_is_seen(case, monkeypatch):
    function, change = case(monkeypatch)
    f = hl.vectorize(function)
    assert repeated(lambda: f(X)).tolist() == [2, 4]
    change()
    assert repeated(lambda: f(X)).tolist() == [3, 6]


def test_constant_arguments_are_checked_too():
    f = hl.vectorize(lambda x, settings: x * settings["factor"])
    for factor in (2.0, 3.0, 2.0):
        assert_array_equal(repeated(lambda factor=factor: f(X, settings={"factor": factor})), factor * X)


def test_a_new_lambda_or_method_follows_its_like():
    def scaled(factor):
        return hl.sweep(lambda x: x * factor, x=X)

    assert [repeated(functools.partial(scaled, factor))[0] for factor in (2.0, 3.0, 2.0)] == [2, 3, 2]
    assert repeated(lambda: hl.sweep(Base().times, x=X)).tolist() == [2, 4]


def test_every_pattern_and_form_of_argument():
    f = hl.vectorize(lambda a, b: (a - b, a > b))
    assert repeated(lambda: f(5.0, 2.0)) == (3, True)
    assert [type(value) for value in f(np.float64(1), 2.0)] == [np.float64, np.bool_]
    assert repeated(lambda: f(b=[2.0, 1.0], a=X)[0]).tolist() == [-1, 1]
    assert repeated(lambda: f(a=[2.0, 1.0], b=X)[0]).tolist() == [1, -1]
    out = np.empty(2), np.empty(2, bool)
    repeated(lambda: f(X, X, out=out))
    assert all(ours is theirs for ours, theirs in zip(f(X, X, out=out), out, strict=True))
    assert repeated(lambda: hl.sweep("a - b", b=X, a=[5.0])).tolist() == [[4], [3]]

    double = hl.vectorize(lambda x: x * 2.0)
    assert repeated(lambda: double.accumulate(X[None], axis=-1)).tolist() == [[2, 6]]
    assert repeated(lambda: double.sum(X[None], axis=(0, 1))) == 6
    assert repeated(lambda: hl.scan(lambda s, x: Pair(s[0] + x, x), Pair(0.0), X)).values.tolist() == [1, 3]


def test_other_types_do_not_follow():
    f = hl.vectorize(lambda x: x * 2.0)
    repeated(lambda: f(X))
    assert f(np.ma.array(X, mask=[True, False])).tolist() == [None, 4]
    assert f(X.astype(">f8")).tolist() == f([1, 2.0]).tolist() == [2, 4]
    repeated(lambda: f(np.array([True, False])))
    assert f(np.array([255, 0], np.uint8).view(bool)).tolist() == [2, 0]
    with pytest.raises(ValueError, match="read-only"):
        f(X, out=np.broadcast_to(0.0, 2))


def test_a_large_table_is_read_where_it_lies():
    holder = types.SimpleNamespace(table=np.arange(6000, dtype=np.float32).reshape(60, 100))
    f, rows = hl.vectorize(lambda i: holder.table[i, -1] + holder.table[0, 1]), np.array([0, -1])
    assert repeated(lambda: f(rows)).tolist() == [100, 6000]
    holder.table[-1] = 0
    assert repeated(lambda: f(rows)).tolist() == [100, 1]
    holder.table = np.asfortranarray(-holder.table)
    assert repeated(lambda: f(rows)).tolist() == [-100, -1]
    with pytest.raises(IndexError, match="index out of range for an array"):
        f(rows + 60)


def test_a_large_table_may_be_the_output():
    table = np.arange(5000.0)
    hl.vectorize(lambda i: table[-1 - i])(np.arange(5000), out=table)
    assert_array_equal(table, np.arange(5000.0)[::-1])


def test_nothing_of_the_callers_is_kept_alive():
    model, x = Base(), X.copy()
    model.table = np.zeros(5000)
    hl.sweep(lambda x, model=model: x * model.factor + 0 * len(model.table), x=x)
    references = [weakref.ref(value) for value in (model, model.table, x)]
    del model, x
    gc.collect()
    assert [reference() for reference in references] == [None] * 3


def test_a_script_still_closes_its_files(fresh_python, tmp_path):
    script = """
        from hotloop import vectorize
        class Model:
            def times(self, x):
                return x * 2.0
        log = open("log", "w")
        log.write(str(vectorize(Model().times)([1.0])))
    """
    fresh_python(script, cwd=tmp_path)
    assert (tmp_path / "log").read_text() == "[2.]"


def test_arrays_of_other_libraries_repeat_too():
    jnp = pytest.importorskip("jax.numpy")
    product = hl.vectorize(lambda x, by: x * by)
    x = jnp.asarray([1.0, 2.0])
    for given in (x, x.astype(jnp.float16)):
        result = repeated(functools.partial(product, given, by=3.0))
        assert type(result) is type(x) and result.tolist() == [3, 6]
    assert repeated(lambda: product(x[1], 3.0)) == 6
    assert type(product(np.asarray(x), by=3.0)) is np.ndarray
