"""The compiled library: ``native.<name>`` is what src/python/bindings/<name>.cpp defines."""

import importlib
from typing import Any

from ._variants import choose

variant = choose()
native: Any = importlib.import_module("._core", variant.__name__)
