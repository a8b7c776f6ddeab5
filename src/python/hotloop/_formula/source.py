"""Finds the text that a code object was compiled from."""

import __future__

import ast
import copy
import dis
import functools
import itertools
import linecache
import sys
import warnings
from collections.abc import Iterator
from types import CodeType
from typing import Any

Definition = ast.FunctionDef | ast.Lambda

# Instructions that depend on the code around a function, and not on the function.
_INCIDENTAL = frozenset({"EXTENDED_ARG", "NOP", "PUSH_NULL", "COPY_FREE_VARS"})
_ANNOTATIONS = __future__.annotations.compiler_flag


class NoSourceError(Exception):
    """The message says why, and what to do."""


def find_definition(code: CodeType, namespace: dict[str, Any]) -> tuple[Definition, str]:
    """The `def` or `lambda` that gave `code`, and the text of its whole file."""
    for text in _texts(code, namespace):
        candidates = _definitions(text).get((code.co_name, code.co_firstlineno), [])
        for candidate in candidates:
            if _compiles_to(definition := _mangled(candidate, code.co_qualname), code):
                return definition, text
    if linecache.getlines(code.co_filename) and not code.co_filename.startswith("<"):
        raise NoSourceError(
            f"{code.co_filename} has changed since {code.co_name} was loaded from it; reload the module"
        )
    raise NoSourceError(
        f"Python has kept no source text of {code.co_name}, from {code.co_filename}; "
        "define it in a file, a notebook or IPython"
    )


def _texts(code: CodeType, namespace: dict[str, Any]) -> Iterator[str]:
    filename = code.co_filename
    yield "".join(linecache.getlines(filename, namespace))
    linecache.checkcache(filename)
    yield "".join(linecache.getlines(filename, namespace))
    if typed := getattr(linecache, "_getlines_from_code", None):  # Python 3.13's prompt keeps its text apart.
        yield "".join(typed(code))
    if filename == "<string>" and sys.argv[0] == "-c":
        yield sys.orig_argv[-len(sys.argv)]
    if filename == "<stdin>" and "readline" in sys.modules:
        yield from (text for text in _typed_statements() if code.co_name.strip("<>") in text)


def _typed_statements() -> list[str]:
    """What was typed at the plain prompt, which keeps only its history; the latest first."""
    readline = sys.modules["readline"]
    statements = [""]
    for position in range(readline.get_current_history_length()):
        line = readline.get_history_item(position + 1)
        is_decorated = statements[-1].rpartition("\n")[2].startswith("@")
        if line[:1] in " \t)]}" or is_decorated:
            statements[-1] += f"\n{line}"
        else:
            statements.append(line)
    return statements[::-1]


@functools.lru_cache(maxsize=16)
def _definitions(text: str) -> dict[tuple[str, int], list[Definition]]:
    """The functions in a file, by name and first line."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            module = ast.parse(text)
    except SyntaxError:
        return {}
    found: dict[tuple[str, int], list[Definition]] = {}
    for node in ast.walk(module):
        if isinstance(node, ast.Lambda):
            found.setdefault(("<lambda>", node.lineno), []).append(node)
        elif isinstance(node, ast.FunctionDef):
            first_line = node.decorator_list[0].lineno if node.decorator_list else node.lineno
            found.setdefault((node.name, first_line), []).append(node)
    return found


def _mangled(definition: Definition, qualified_name: str) -> Definition:
    """With private names as Python spells them inside a class: `__rate` in `Model` is `_Model__rate`."""
    scopes = itertools.pairwise(qualified_name.split("."))
    classes = [name for name, inner in scopes if name.isidentifier() and inner != "<locals>"]
    if not classes or not (owner := classes[-1].lstrip("_")):
        return definition

    def mangle(name: str) -> str:
        return f"_{owner}{name}" if name.startswith("__") and not name.endswith("__") else name

    definition = copy.deepcopy(definition)
    for node in ast.walk(definition):
        if isinstance(node, ast.Global | ast.Nonlocal):
            node.names = [mangle(name) for name in node.names]
        elif node is not definition and not isinstance(node, ast.keyword):
            for field in ("id", "attr", "arg", "name"):
                if isinstance(name := getattr(node, field, None), str):
                    setattr(node, field, mangle(name))
    return definition


def _compiles_to(definition: Definition, code: CodeType) -> bool:
    """Tells apart lambdas on one line, and notices a file that was edited after its import."""
    if any(name.startswith("@py") for name in code.co_varnames):
        return True  # pytest has rewritten its assertions
    module = ast.parse(f"def outer({', '.join(code.co_freevars)}): pass")
    outer = module.body[0]
    assert isinstance(outer, ast.FunctionDef)
    if isinstance(definition, ast.Lambda):
        outer.body = [ast.copy_location(ast.Return(definition), definition)]
    else:
        # Its own name and its type parameters are then found where `code` finds them.
        bare = copy.copy(definition)
        vars(bare).update(name="<function>", type_params=[])
        outer.body = [bare]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        compiled = compile(module, code.co_filename, "exec", code.co_flags & _ANNOTATIONS, dont_inherit=True)
    wanted = _fingerprint(code)
    return any(_fingerprint(inner) == wanted for inner in _nested(_nested(compiled)[0]))


def _nested(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def _fingerprint(code: CodeType) -> list[object]:
    steps: list[object] = [code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]]
    instructions = [step for step in dis.get_instructions(code) if step.opname not in _INCIDENTAL]
    offsets = [step.offset for step in instructions]
    for step in instructions:
        operand = step.argval
        if isinstance(operand, CodeType):
            operand = _fingerprint(operand)
        elif step.opcode in dis.hasjrel or step.opcode in dis.hasjabs:
            operand = sum(offset < operand for offset in offsets)
        elif isinstance(operand, str):
            operand = operand.rpartition("<locals>.")[2]  # a qualified name depends on what encloses it
        elif not isinstance(operand, frozenset):
            operand = repr(operand)
        steps.append((step.opname.replace("LOAD_METHOD", "LOAD_ATTR"), operand))
    return steps
