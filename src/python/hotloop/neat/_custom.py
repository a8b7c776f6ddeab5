"""Compiles the kernels with a user's own activations, loss and environment inlined."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .._native import native
from ._sources import Custom, Function

_BUILT_IN = native.neat.CustomKernel()
_FLOAT64 = np.dtype(np.float64)

_FUNCTIONS = """\
{functors}
struct Functions {{
  static constexpr int activations = {count};
  static constexpr bool has_loss = {has_loss};
  template <class L>
  HOTLOOP_INLINE static L activation(int index, const L& z) {{
    {choices}
    return z;
  }}
  template <class L>
  HOTLOOP_INLINE static L loss(const L& output, const L& target) {{ return {loss}; }}
}};
"""

_KERNEL = """\
#include "hotloop/neat/custom.hpp"
{functions}
extern "C" void hotloop_neat_kernel(hotloop::neat::CustomKernel* kernel) {{
  *kernel = hotloop::neat::custom_kernel<Functions, {real}>();
}}
"""

_EPISODES = """\
#include "hotloop/formula/detail/on_{place}.hpp"
#include "hotloop/neat/detail/episodes.hpp"
{functions}
struct Rules {{
  static constexpr int state_size = {size}, observations = {inputs}, actions = {outputs};
  template <class L>
  HOTLOOP_INLINE void observe(const L* state, L* observation) const {{ Observe()(state, observation); }}
  template <class L>
  HOTLOOP_INLINE auto step(L* state, const L* action, L& reward) const {{
    L given[state_size + actions], results[state_size + 2];
    for (int k = 0; k < state_size; ++k) given[k] = state[k];
    for (int k = 0; k < actions; ++k) given[state_size + k] = action[k];
    Advance()(given, results);
    for (int k = 0; k < state_size; ++k) state[k] = results[k];
    reward = results[state_size];
    return results[state_size + 1] != 0;
  }}
}};

extern "C" void hotloop_neat_episodes(const hotloop::Executor& executor,
                                      const hotloop::neat::detail::EpisodeJob& job) {{
  using Space = hotloop::formula::detail::On{Place};
  hotloop::neat::detail::launch_episodes<Functions>(Space::instance(executor), Rules(), job);
}}
"""

_compile_kernel = functools.lru_cache(maxsize=64)(native.neat.compile_kernel)
_compile_environment = functools.lru_cache(maxsize=64)(native.neat.compile_environment)
_compiled: dict[tuple[Any, ...], tuple[Any, Any]] = {}


@contextlib.contextmanager
def _naming(what: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError, NameError, IndexError, NotImplementedError) as error:
        raise ValueError(f"{what} cannot be compiled: {error}") from error


def stored_activations(activations: Custom) -> dict[int, tuple[str, Any]]:
    """The functions as they stand now, in a form that pickles even for a lambda or a closure."""
    from .._formula import stored_form

    return {index: (name, stored_form(function)) for index, (name, function) in activations.items()}


def restored_activations(stored: dict[int, tuple[str, Any]]) -> dict[int, tuple[str, Any]]:
    from .._formula import Snapshot

    return {index: (name, Snapshot(*form)) for index, (name, form) in stored.items()}


def _while_unchanged(key: tuple[Any, ...], functions: list[Any], build: Callable[[Any], Any]) -> Any:
    """``build(observations)``, kept until the functions, or anything that they read, have changed."""
    key += tuple(map(id, functions))
    if (known := _compiled.get(key)) and known[0].hold_for(functions):
        return known[1]
    seen = native.formula_calls.Observations(functions, False)
    built = build(seen)
    seen.finish()
    if len(_compiled) >= 64:
        _compiled.clear()
    _compiled[key] = seen, built
    return built


def _functions_source(seen: Any, activations: Custom, loss: Function | None, dtype: np.dtype[Any]) -> str:
    from .._formula import of_numbers

    functors, choices = [], []
    for index, (name, function) in sorted(activations.items()):
        with _naming(f"the activation {name!r}"):
            functors.append(of_numbers(function, 1, seen).functor_source(f"Activation{index}", dtype))
        choices.append(f"if (index == {index}) return Activation{index}()(z);")
    if loss is not None:
        with _naming(f"the loss {getattr(loss, '__name__', loss)!r}"):
            functors.append(of_numbers(loss, 2, seen).functor_source("RowLoss", dtype))
    return _FUNCTIONS.format(
        functors="".join(functors),
        count=max(activations, default=-1) + 1,
        choices=" ".join(choices),
        has_loss="false" if loss is None else "true",
        loss="output" if loss is None else "RowLoss()(output, target)",
    )


def custom_kernel(activations: Custom, loss: Function | None, dtype: np.dtype[Any]) -> Any:
    """The functions are read anew on each call, as Python would, and compiled only when they have changed."""
    if not activations and loss is None:
        return _BUILT_IN

    def build(seen: Any) -> Any:
        functions = _functions_source(seen, activations, loss, dtype)
        real = "float" if dtype == np.float32 else "double"
        return _compile_kernel(_KERNEL.format(functions=functions, real=real))

    return _while_unchanged((dtype, *activations), [loss, *(f for _, f in activations.values())], build)


# These two are compiled, with the user's function inlined.
def _flat_step(step: Function, state: tuple[float, ...], action: tuple[float, ...]) -> list[float]:
    following, reward, done = step(state, action)
    if len(following) != len(state):
        raise ValueError("the step must return a state as long as the one that it was given")
    numbers = [float(value) for value in following]
    numbers.append(float(reward))
    numbers.append(1.0 if done else 0.0)
    return numbers


def _flat_observation(observe: Function | None, state: tuple[float, ...]) -> list[float]:
    return [float(value) for value in (state if observe is None else observe(state))]


def compiled_environment(
    step: Function, observe: Function | None, activations: Custom, sizes: tuple[int, int, int], device: str
) -> Any:
    """`sizes` are those of the state, of an observation and of an action."""
    size, inputs, outputs = sizes

    def build(seen: Any) -> Any:
        from .._formula import Slot, native_function

        slots = tuple(map(Slot, range(size + outputs)))
        names = [f"state[{k}]" for k in range(size)] + [f"action[{k}]" for k in range(outputs)]
        functions = _functions_source(seen, activations, None, _FLOAT64)
        with _naming(f"the step, for a state of {size} numbers and an action of {outputs},"):
            traced = native_function(_flat_step, names, [step, slots[:size], slots[size:]], {}, seen)
            functions += traced.functor_source("Advance", _FLOAT64, size + 2)
        with _naming(f"observe, for networks of {inputs} inputs,"):
            traced = native_function(_flat_observation, names[:size], [observe, slots[:size]], {}, seen)
            functions += traced.functor_source("Observe", _FLOAT64, inputs)
        place = "host" if device == "cpu" else "device"
        source = _EPISODES.format(
            functions=functions, size=size, inputs=inputs, outputs=outputs, place=place, Place=place.title()
        )
        return _compile_environment(source, device != "cpu", *sizes, max(activations, default=-1) + 1)

    functions = [step, observe, *(f for _, f in activations.values())]
    return _while_unchanged((device, sizes, *activations), functions, build)
