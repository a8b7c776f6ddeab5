"""A function's text is found again whatever encloses it. In files of their own, as pytest rewrites this."""

import runpy
import sys

import pytest

import hotloop as hl

PRIVATE = """
__offset, _Model__offset = 100.0, 1.0

class Model:
    __factor = 5.0

    def members(self, x):
        return self.__helper(x) * self.__factor + __offset

    def __helper(self, __x):
        return __x + 2

    def rate(self, x):
        __twice, __more = 2 * x, x + 1
        return __twice * __more - sum(__twice * __k for __k in range(3))

    def closure(self, __scale):
        def scaled(x):
            __sum = x + __scale
            return __sum * __scale
        return scaled

members, method, closure = Model().members, Model().rate, Model().closure(3.0)
"""

GENERIC = """
def plain[T: float](x: T) -> T:
    y: T = x * 2
    return y + 1

class Box[T]:
    def twice[U](self, x: U) -> U:
        __y = x + 1
        return __y * __y

def nested(x):
    def inner[T](y: T) -> T:
        return y - 1
    return inner(x) * x

method = Box().twice
"""

since_3_12 = pytest.mark.skipif(sys.version_info < (3, 12), reason="type parameters came with Python 3.12")


@pytest.mark.parametrize(
    ("text", "name"),
    [
        pytest.param(PRIVATE, "method", id="private locals"),
        pytest.param(PRIVATE, "closure", id="private free variable"),
        pytest.param(PRIVATE, "members", id="private members and globals"),
        pytest.param(GENERIC, "plain", id="generic function", marks=since_3_12),
        pytest.param(GENERIC, "method", id="generic method", marks=since_3_12),
        pytest.param(GENERIC, "nested", id="generic inner function", marks=since_3_12),
    ],
)
def test_compiles_as_python_runs_it(text, name, tmp_path):
    path = tmp_path / "module.py"
    path.write_text(text)
    function = runpy.run_path(str(path))[name]
    assert hl.vectorize(function)([1.5, 4.0]).tolist() == [function(1.5), function(4.0)]


def test_an_edit_to_a_private_name_is_noticed(tmp_path):
    path = tmp_path / "module.py"
    path.write_text(PRIVATE)
    method = runpy.run_path(str(path))["method"]
    path.write_text(PRIVATE.replace("__twice * __more", "__more * __more"))
    with pytest.raises(NotImplementedError, match="has changed since rate was loaded"):
        hl.vectorize(method)([1.0])
