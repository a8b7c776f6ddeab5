hotloop_add_module(formula_jit
  SOURCES attributes.cpp calls.cpp expressions.cpp fusion.cpp iteration.cpp lower.cpp marshal.cpp primitives.cpp
          scalars.cpp statements.cpp stored.cpp views.cpp
  OPTIONS -O1)
hotloop_add_module(formula_jit_loops
  SOURCES collapsing.cpp dependence.cpp editor.cpp faster.cpp function.cpp guard.cpp nest.cpp offload.cpp optimise.cpp
          partials.cpp plan.cpp privates.cpp reductions.cpp tidying.cpp transfers.cpp unit.cpp untying.cpp
  OPTIONS -O1)
hotloop_add_module(formula_jit_run
  SOURCES gpu.cpp heap.cpp launching.cpp layout.cpp run.cpp sets.cpp sharing.cpp tables.cpp
  OPTIONS -O2)
set_target_properties(formula_jit_sources formula_jit_loops_sources formula_jit_run_sources
                      PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
