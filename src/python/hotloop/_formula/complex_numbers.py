"""Python's complex numbers in the compiled subset. Arithmetic takes CPython's steps, and so has its bits."""

from __future__ import annotations

import math
from typing import Any


class Complex:
    def __init__(self, real: Any = 0.0, imag: Any = None) -> None:
        self.real: float = float(real.real if imag is None else real)
        self.imag: float = float(real.imag if imag is None else imag)

    def __add__(self, other: Any) -> Complex:
        return Complex(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: Any) -> Complex:
        return Complex(self.real - other.real, self.imag - other.imag)

    def __mul__(self, other: Any) -> Complex:
        return Complex(
            self.real * other.real - self.imag * other.imag, self.real * other.imag + self.imag * other.real
        )

    def __truediv__(self, other: Any) -> Complex:
        """Smith's method (1962), which squares nothing."""
        if abs(other.real) >= abs(other.imag):
            ratio = other.imag / other.real
            size = other.real + other.imag * ratio
            return Complex((self.real + self.imag * ratio) / size, (self.imag - self.real * ratio) / size)
        ratio = other.real / other.imag
        size = other.real * ratio + other.imag
        return Complex((self.real * ratio + self.imag) / size, (self.imag * ratio - self.real) / size)

    def __pow__(self, exponent: Any) -> Complex:
        if exponent == 2:
            return self * self
        if exponent == 0 or not self:
            return Complex(1.0 if exponent == 0 else 0.0 if exponent.real > 0 else math.nan)
        is_whole = isinstance(exponent, float) and abs(exponent) <= 100 and exponent % 1 == 0
        if not (is_whole or isinstance(exponent, int)):
            return (self.log() * exponent).exp()
        power, square, rest = Complex(1.0), self, abs(int(exponent))
        while rest:
            power, square, rest = power * square if rest & 1 else power, square * square, rest >> 1
        return power if exponent > 0 else 1 / power

    __radd__ = __add__
    __rmul__ = __mul__

    def __rsub__(self, other: Any) -> Complex:
        return Complex(other) - self

    def __rtruediv__(self, other: Any) -> Complex:
        return Complex(other) / self

    def __rpow__(self, other: Any) -> Complex:
        return Complex(other) ** self

    def __neg__(self) -> Complex:
        return Complex(-self.real, -self.imag)

    def __abs__(self) -> float:
        return math.hypot(self.real, self.imag)

    def __bool__(self) -> bool:
        return self.real != 0 or self.imag != 0

    def __eq__(self, other: Any) -> bool:
        return (
            isinstance(other, (int, float, Complex)) and self.real == other.real and self.imag == other.imag
        )

    __hash__ = None  # type: ignore[assignment]

    def conjugate(self) -> Complex:
        return Complex(self.real, -self.imag)

    def exp(self) -> Complex:
        return _rect(math.exp(self.real), self.imag)

    def log(self) -> Complex:
        return Complex(math.log(abs(self)), _phase(self))

    def sqrt(self) -> Complex:
        larger = math.sqrt(abs(self.real) / 2 + abs(self) / 2)
        smaller = abs(self.imag) / (2 * larger) if larger else 0.0
        if self.real >= 0:
            return Complex(larger, math.copysign(smaller, self.imag))
        return Complex(smaller, math.copysign(larger, self.imag))


Complex.__name__ = "complex number"


def _phase(z: Any) -> float:
    return math.atan2(z.imag, z.real)


def _rect(size: float, angle: float) -> Complex:
    return Complex(size * math.cos(angle), size * math.sin(angle))


FUNCTIONS: dict[str, Any] = {
    "complex": Complex,
    "cmath.exp": lambda z: Complex(z).exp(),
    "cmath.log": lambda z: Complex(z).log(),
    "cmath.phase": _phase,
    "cmath.polar": lambda z: (abs(Complex(z)), _phase(z)),
    "cmath.rect": _rect,
    "cmath.sqrt": lambda z: Complex(z).sqrt(),
    "numpy.angle": _phase,
    "numpy.conjugate": lambda z: z.conjugate(),
    "numpy.imag": lambda z: z.imag,
    "numpy.real": lambda z: z.real,
}
