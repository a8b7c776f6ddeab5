"""Where CPython would raise, a compiled function gives inf or NaN and reports it as NumPy does."""

import math
import warnings

import numpy as np
import pytest

import hotloop as hl

RISKY = [
    (lambda x: min(1.0, x / x), 0.0, "invalid value encountered in divide"),
    (lambda x: 1 / x, 0.0, "divide by zero encountered in divide"),
    (lambda x: 1 / int(x), 0.0, "divide by zero encountered in divide"),
    (lambda x: 1 // x, 0.0, "divide by zero encountered in floor_divide"),
    (lambda x: 1 % x, 0.0, "invalid value encountered in remainder"),
    (lambda x: max(0, math.sqrt(x)), -1.0, "invalid value encountered in sqrt"),
    (math.log, 0.0, "divide by zero encountered in log"),
    (np.log10, -1.0, "invalid value encountered in log10"),
    (lambda x: -math.log1p(x), -1.0, "divide by zero encountered in log1p"),
    (lambda x: 1 / math.exp(x), 1000.0, "overflow encountered in exp"),
    (math.cosh, 1000.0, "overflow encountered in cosh"),
    (lambda x: math.acos(x / 2), 4.0, "invalid value encountered in acos"),
    (math.sin, math.inf, "invalid value encountered in sin"),
    (lambda x: x**0.5, -8.0, "invalid value encountered in power"),
    (lambda x: x**2, 1e200, "overflow encountered in power"),
    (lambda x: x**-1.25, 0.0, "divide by zero encountered in power"),
    (lambda x: math.ldexp(x, 1000), 1e100, "overflow encountered in power"),
    (np.float32, 1e100, "overflow encountered in cast"),
    (lambda x: (1 / x, 2.0)[1], 0.0, "divide by zero encountered in divide"),
]
FUNCTIONS = [function for function, _, _ in RISKY]


@hl.vectorize
def risky(which, x):
    return FUNCTIONS[which](x)


def messages(function, *arguments):
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        function(*arguments)
    assert all(warning.category is RuntimeWarning and warning.filename == __file__ for warning in seen)
    return [str(warning.message) for warning in seen]


@pytest.mark.parametrize("case", range(len(RISKY)))
def test_each_error_warns_once_and_only_on_the_path_taken(case):
    _, bad, expected = RISKY[case]
    which, x = np.arange(3000) % len(RISKY), np.full(3000, 1.5)
    assert messages(risky, which, x) == []
    x[which == case] = bad
    (message,) = messages(risky, which, x)
    assert message.startswith(expected)
    assert "test_formula_float_errors.py, line " in message


def test_missing_values_and_guarded_operations_are_quiet():
    def guarded(x):
        total = 0.0
        for k in range(40):
            if x == k:
                continue
            total += 1 / (x - k)
        return total + (math.log(x) if x > 0 else 0) + math.sqrt(abs(x)) + math.sin(x) * x**1.5 * (x > 0 or 0)

    assert messages(hl.vectorize(guarded), np.array([0.0, 3.0, math.nan, 39.0] * 20)) == []


def test_every_pattern_reports():
    f, x = hl.vectorize(lambda x: 1 / x), np.array([1.0, 0.0])
    calls = [f.sum, f.accumulate, lambda x: hl.sweep(f, x=x), lambda x: hl.scan("s + 1 / x", 0.0, x)]
    assert [len(messages(call, x)) for call in calls * 2] == [1] * 8


def test_errstate_decides_outside_and_inside_the_function(capsys):
    zero, calls = (np.array([1]), np.array([0.0])), []
    with np.errstate(divide="ignore"):
        assert messages(risky, *zero) == []
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError, match="divide by zero"):
        risky(*zero)
    with np.errstate(divide="call", call=lambda *told: calls.append(told)):
        risky(*zero)
        np.divide(1, zero[1])
    assert calls == [("divide by zero", 1)] * 2
    with np.errstate(divide="print"):
        risky(*zero)
    assert "divide by zero" in capsys.readouterr().err

    @hl.vectorize
    def inside(x):
        with np.errstate(all="ignore", invalid="raise"):
            y = np.log(x)
        return y + 1 / (x - 1)

    assert messages(inside, [0.0]) == []
    assert len(messages(inside, [1.0])) == 1
    with pytest.raises(FloatingPointError, match="invalid value encountered in log"):
        inside([-1.0])


def test_a_masked_element_is_not_computed():
    def span(low, high):
        assert low <= high
        return 10 / (high - low)

    low, high = np.ma.array([20.0, 0, 5], mask=[0, 1, 1]), np.array([30.0, -5, 5])
    f = hl.vectorize(span)
    with np.errstate(all="raise"):
        assert f(low, high).tolist() == f.accumulate(low, high).tolist() == [1, None, None]
        assert f.sum(low, high) == 1
        assert hl.sweep(span, low=low, high=[21.0]).tolist() == [[10], [None], [None]]
        # The steps after a missing one have no state to start from.
        steps = np.ma.array([1.0, 7, -1], mask=[0, 1, 0])
        assert hl.scan(span, 0.0, steps).tolist() == [10, None, None]
        assert f(np.ma.masked_all(3), high).mask.all()


def test_the_command_notes_an_error_once(command):
    done = command("sweep", "min(1, 1 / a)", "a=0,0,2")
    assert done.stderr.count("divide by zero encountered in divide") == 1
    assert command("sweep", "min(1, 1 / a)", "a=1,2").stderr == ""
