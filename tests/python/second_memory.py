"""Arrays that `hl.jit` takes for those of a GPU, in a variant that has none.

The loops' functors then run on the host's execution space, and on another copy of each array than the rest of
the function. So all is as on a GPU but the kind of memory and the launch, and a missing transfer shows.
"""

import contextlib
from unittest import mock

import numpy as np

from hotloop import _kinds
from hotloop._jit import gpu

# For `gpu.COSTS`. With small arrays, each has the function take other ways between the memories.
ALWAYS = 0.0, 0.0, 0.0  # every loop is launched, and arrays move whole
RELUCTANT = 1e-3, 1e3, 0.0  # arrays stay where they are, and single elements move
MIXED = 30.0, 0.1, 16.0  # as a GPU with arrays a thousand times as long


class Elsewhere:
    __dlpack__ = None

    def __init__(self, values):
        self.values = values


class _Kind(_kinds.Kind):
    def gpu(self, array):
        return 0

    def is_writable(self, array):
        return array.values.flags.writeable

    def on_host(self, array):
        return array.values

    def adopt(self, result):
        return Elsewhere(result)


@contextlib.contextmanager
def in_use(costs=ALWAYS):
    with (
        mock.patch.object(_kinds, "_LIBRARIES", ((__name__, "Elsewhere", _Kind()), *_kinds._LIBRARIES)),
        mock.patch.multiple(gpu, COSTS=costs, operand_for=lambda array: array.values),
    ):
        yield


def sent(arguments):
    """Those that are arrays of numbers share their memory with the originals."""
    return [Elsewhere(x) if type(x) is np.ndarray and x.dtype.kind in "biuf" else x for x in arguments]
