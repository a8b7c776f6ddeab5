"""NumPy's complex numbers. An array of them is a real one with a last axis for the two parts.

The compiler comes here for "complex +" and the like, and for "complex numpy.exp" if an argument is complex.
"""

import collections
from typing import Any

import numpy as np

from hotloop._formula.complex_numbers import Complex
from hotloop._jit import primitives as p
from hotloop._jit.library.algebra import FEWEST_FOR_BLAS
from hotloop._jit.library.arrays import as_axis, as_shape, asarray
from hotloop._jit.library.elementwise import into
from hotloop._jit.library.registry import FUNCTIONS, defines
from hotloop._jit.library.shapes import reshape

_DTYPES = ("complex", "numpy.complex128", "numpy.complex64")


class _Methods:
    """Those of both scalars and arrays."""

    real: Any

    @property
    def dtype(self) -> Any:
        return np.complex64 if self.real.dtype == np.float32 else np.complex128

    @property
    def shape(self) -> Any:
        return self.real.shape

    @property
    def ndim(self) -> Any:
        return self.real.ndim

    def __neg__(self) -> Any:
        return _each(lambda z: -z, self)

    def __abs__(self) -> Any:
        return _abs(self)

    def __bool__(self: Any) -> bool:
        return bool(self != 0)

    def conjugate(self) -> Any:
        return _each(lambda z: z.conjugate(), self)

    conj = conjugate


class ComplexScalar(_Methods, collections.namedtuple("ComplexScalar", "real imag")):
    @staticmethod
    def original(parts: Any) -> Any:
        return np.array(parts).view(np.result_type(parts[0], 1j))[0]

    def item(self) -> Any:
        return Complex(self)


class ComplexArray(_Methods, collections.namedtuple("ComplexArray", "parts")):
    @staticmethod
    def original(parts: Any) -> Any:
        return np.require(parts[0], requirements="C" * (parts[0].strides[-1] != parts[0].itemsize)).view(
            np.result_type(parts[0], 1j)
        )[..., 0]

    @property
    def real(self) -> Any:
        return self.parts[..., 0]

    @property
    def imag(self) -> Any:
        return self.parts[..., 1]

    @property
    def size(self) -> Any:
        return self.real.size

    @property
    def T(self) -> Any:
        return _transpose(self)

    def __len__(self) -> int:
        return len(self.real)

    def __getitem__(self, index: Any) -> Any:
        return _from_parts(self.parts[(*(index if p.kind(index) == "tuple" else (index,)), slice(None))])

    def __setitem__(self, index: Any, value: Any) -> None:
        z = _ready(value)
        self.real[index] = z.real
        self.imag[index] = _imag(z)

    def __iadd__(self, other: Any) -> Any:  # type: ignore[misc]
        return into_complex(self, self + other)

    def __isub__(self, other: Any) -> Any:
        return into_complex(self, self - other)

    def __imul__(self, other: Any) -> Any:  # type: ignore[misc]
        return into_complex(self, self * other)

    def __itruediv__(self, other: Any) -> Any:
        return into_complex(self, self / other)

    def __ipow__(self, other: Any) -> Any:
        return into_complex(self, self**other)

    def __imatmul__(self, other: Any) -> Any:
        return into_complex(self, self @ other)

    def copy(self) -> Any:
        return ComplexArray(self.parts.copy())

    def reshape(self, *shape: Any) -> Any:
        return _reshape(self, shape[0] if len(shape) == 1 else shape)

    def sum(self, axis: Any = None) -> Any:
        return _sum(self, axis)

    def mean(self, axis: Any = None) -> Any:
        return _mean(self, axis)


ComplexScalar.__name__, ComplexArray.__name__ = "complex scalar", "complex array"


def stand_in(value: Any) -> Any:
    if isinstance(value, np.generic):
        return ComplexScalar(value.real, value.imag)
    return ComplexArray(value[..., None].view(value.real.dtype))


def _from_parts(parts: Any) -> Any:
    return ComplexScalar(parts[0], parts[1]) if parts.ndim == 1 else ComplexArray(parts)


def _ready(x: Any) -> Any:
    return p.keep(asarray(x)) if p.kind(x) in ("list", "tuple", "range") else p.keep(x)


def _imag(x: Any) -> Any:
    return 0 if p.kind(x) in ("number", "ndarray") else x.imag


def _part_type(*operands: Any) -> Any:
    dtype = p.result_type(1.0, *(x.real for x in operands))
    return p.result_type(dtype, np.float32)


def _new(shape: Any, dtype: Any, is_zeroed: bool) -> Any:
    part = np.float32 if p.kind(dtype) == "numpy.complex64" else np.float64
    return ComplexArray(p.allocate((*as_shape(shape), 2), part, is_zeroed, False))


def _each(rule: Any, *given: Any) -> Any:
    """`rule` works on Python's numbers, which here do not raise."""
    operands = tuple(_ready(x) for x in given)
    dtype, shape = _part_type(*operands), p.common_shape(*(x.real for x in operands))

    def result_at(i: Any) -> Any:
        def part(x: Any) -> Any:
            return p.at(p.broadcast(x, shape), i)

        numbers = tuple(
            part(x).item() if p.kind(x) in ("number", "ndarray") else Complex(part(x.real), part(x.imag))
            for x in operands
        )
        z = p.call_vectorized(rule, *numbers)
        return p.cast(z.real, dtype), p.cast(z.imag, dtype)

    if len(shape) == 0:
        return ComplexScalar(*result_at(()))
    made = p.allocate((*shape, 2), dtype, False, False)
    for x in operands:
        p.broadcast(x.real, shape)  # raises also where there is no element
    for i in p.independent_indices(shape):
        real, imag = result_at(i)
        p.put(made, (*i, 0), real)
        p.put(made, (*i, 1), imag)
    return ComplexArray(made)


def into_complex(out: Any, result: Any) -> Any:
    if out is None:
        return result
    out[...] = result
    return out


def _quotient(a: Any, b: Any) -> Any:
    return Complex(a) / Complex(b) if b else Complex(a.real / 0.0, a.imag / 0.0)


def _abs(z: Any) -> Any:
    return np.hypot(z.real, z.imag)


def _sum(z: Any, axis: Any = None) -> Any:
    return _joined(np.sum(z.real, axis), np.sum(z.imag, axis))


def _mean(z: Any, axis: Any = None) -> Any:
    return _joined(np.mean(z.real, axis), np.mean(z.imag, axis))


def _joined(real: Any, imag: Any) -> Any:
    return _each(Complex, real, imag)


def _small_product(a: Any, b: Any) -> Any:
    p.require(a.shape[1] == len(b), "ValueError", "the shapes in this product are not aligned")
    made = p.allocate((len(a), b.shape[1], 2), _part_type(a, b), False, False)
    for i, j in p.independent_indices(made.shape[:2]):
        real, imag = 0.0, 0.0
        for (k,) in p.indices((len(b),)):
            u, v = p.at(a.parts, (i, k, 0)), p.at(a.parts, (i, k, 1))
            x, y = p.at(b.parts, (k, j, 0)), p.at(b.parts, (k, j, 1))
            real, imag = real + float(u * x - v * y), imag + float(u * y + v * x)
        p.put(made, (i, j, 0), real)
        p.put(made, (i, j, 1), imag)
    return ComplexArray(made)


def _product(first: Any, second: Any) -> Any:
    a, b = _ready(first), _ready(second)
    are_matrices = p.kind(a) == p.kind(b) and a.ndim == b.ndim == 2
    if are_matrices and a.size * b.shape[1] < FEWEST_FOR_BLAS:
        return _small_product(a, b)
    if min(a.ndim, b.ndim) > 1:
        return _by_numpy("numpy.matmul", max(a.ndim, b.ndim), a, b)
    if p.kind(a) == "ndarray" or p.kind(b) == "ndarray":
        return _joined(a.real @ b.real, a @ b.imag if p.kind(a) == "ndarray" else a.imag @ b)
    return _joined(a.real @ b.real - a.imag @ b.imag, a.real @ b.imag + a.imag @ b.real)


def _reshape(z: Any, shape: Any) -> Any:
    return _from_parts(reshape(z.parts, (*as_shape(shape), 2)))


def _transpose(z: Any, axes: Any = None) -> Any:
    order = tuple(range(z.ndim - 1, -1, -1)) if axes is None else tuple(as_axis(k, z.ndim) for k in axes)
    return ComplexArray(p.transposed(z.parts, (*order, z.ndim)))


def _filled(shape: Any, value: Any, dtype: Any) -> Any:
    if p.kind(dtype) not in _DTYPES:
        p.refuse("complex numbers do not become a real dtype here; take their .real")
    return into_complex(_new(shape, dtype, False), value)


@defines("complex numpy.array")
def _array(source: Any, dtype: Any = None) -> Any:
    if p.kind(source) not in ("list", "tuple"):
        z = _ready(source)
        return _filled(asarray(z.real).shape, z, dtype or (z.dtype if p.kind(z) == "complex" else complex))
    made = _filled(len(source), 0, dtype)
    for i in range(len(source)):
        made[i] = source[i]
    return made


def _like(name: str) -> Any:
    make = {"empty": np.empty, "zeros": np.zeros, "ones": np.ones}[name]

    def like(a: Any, dtype: Any = None) -> Any:
        model = _ready(a)
        return make(model.shape, model.dtype if dtype is None else dtype)

    return like


def _by_numpy(name: str, rank: int, *arguments: Any) -> Any:
    dtype = _part_type(*(x for x in arguments if p.kind(x) in ("ndarray", "complex")))
    return ComplexArray(p.host_array(name, dtype, rank + 1, arguments))


def _transform(name: str) -> Any:
    def apply(source: Any, n: Any = None, axis: Any = -1) -> Any:
        a = _ready(source)
        if name == "numpy.fft.irfft":
            return p.host_array(name, _part_type(a), a.ndim, (a, n, axis))
        return _by_numpy(name, a.ndim, a, n, axis)

    return apply


def _ufunc(rule: Any) -> Any:
    return lambda z, out=None: into_complex(out, _each(rule, z))


def _operator(rule: Any) -> Any:
    return lambda a, b, out=None: into_complex(out, _each(rule, a, b))


_FORMS: dict[str, Any] = {
    "==": lambda a, b: np.equal(a.real, b.real) & np.equal(_imag(a), _imag(b)),
    "!=": lambda a, b: np.not_equal(a.real, b.real) | np.not_equal(_imag(a), _imag(b)),
    **dict.fromkeys(("+", "numpy.add"), _operator(lambda a, b: a + b)),
    **dict.fromkeys(("-", "numpy.subtract"), _operator(lambda a, b: a - b)),
    **dict.fromkeys(("*", "numpy.multiply"), _operator(lambda a, b: a * b)),
    **dict.fromkeys(("/", "numpy.divide"), _operator(_quotient)),
    **dict.fromkeys(("**", "numpy.power"), _operator(lambda a, b: Complex(a) ** b)),
    **dict.fromkeys(("@", "numpy.matmul"), _product),
    "numpy.absolute": lambda z, out=None: into(out, _abs(z)),
    "numpy.angle": lambda z: np.arctan2(z.imag, z.real),
    "numpy.asarray": lambda a, dtype=None: (
        a if p.kind(a) == "complex" and dtype is None else _array(a, dtype)
    ),
    "numpy.conjugate": _ufunc(lambda z: z.conjugate()),
    "numpy.copy": _array,
    "numpy.dot": lambda a, b: (
        _product(a, b) if max(a.ndim, b.ndim) <= 2 else p.refuse("use @ for more than two axes")
    ),
    "numpy.empty": lambda shape, dtype: _new(shape, dtype, False),
    "numpy.exp": _ufunc(lambda z: z.exp()),
    "numpy.full": lambda shape, fill_value, dtype=complex: _filled(shape, fill_value, dtype),
    "numpy.imag": lambda z: z.imag,
    "numpy.linalg.inv": lambda a: _by_numpy("numpy.linalg.inv", a.ndim, a),
    "numpy.linalg.solve": lambda a, b: _by_numpy("numpy.linalg.solve", b.ndim, a, b),
    "numpy.log": _ufunc(lambda z: z.log()),
    "numpy.mean": _mean,
    "numpy.ones": lambda shape, dtype: _filled(shape, 1, dtype),
    "numpy.real": lambda z: z.real,
    "numpy.repeat": lambda z, repeats, axis=None: _by_numpy(
        "numpy.repeat", 1 if axis is None else z.ndim, z, repeats, axis
    ),
    "numpy.reshape": _reshape,
    "numpy.sqrt": _ufunc(lambda z: z.sqrt()),
    "numpy.sum": _sum,
    "numpy.transpose": _transpose,
    "numpy.zeros": lambda shape, dtype: _new(shape, dtype, True),
}
_FORMS |= {f"numpy.{name}_like": _like(name) for name in ("empty", "zeros", "ones")}
for _name in ("fft", "ifft", "rfft", "irfft"):
    FUNCTIONS[f"numpy.fft.{_name}"] = _FORMS[f"numpy.fft.{_name}"] = _transform(f"numpy.fft.{_name}")
FUNCTIONS |= {f"complex {name}": function for name, function in _FORMS.items()}
FUNCTIONS["complex.__iter__"] = lambda z: (z[i] for i in range(len(z)))
