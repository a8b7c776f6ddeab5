hotloop_add_module(formula
  SOURCES compiler.cpp formula.cpp parse.cpp tree.cpp
          detail/analysis.cpp detail/arrays.cpp detail/builder.cpp detail/builtins.cpp detail/calls.cpp
          detail/compaction.cpp detail/comparisons.cpp detail/containers.cpp detail/conversions.cpp
          detail/emit.cpp detail/expressions.cpp detail/floats.cpp detail/flow.cpp detail/fold.cpp
          detail/interrupt.cpp detail/join.cpp detail/kernel.cpp detail/knowns.cpp detail/local_arrays.cpp
          detail/loops.cpp detail/lower.cpp detail/number_builtins.cpp detail/numbers.cpp detail/objects.cpp
          detail/per_cell.cpp detail/promotion.cpp detail/recycle.cpp detail/sequence_builtins.cpp
          detail/statements.cpp detail/unit.cpp detail/value.cpp
  # The compiler's own speed hardly matters beside that of the C++ compiler that it feeds.
  OPTIONS -O1)
# These are on the path of every call.
set_source_files_properties(formula.cpp detail/kernel.cpp detail/knowns.cpp
                            PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O2>)
set_target_properties(formula_sources PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
# Each compilation digests the precompiled header, which needs the vector code of a full optimization.
hotloop_add_module(formula_cache SOURCES detail/cache.cpp LINK xxHash::xxhash)
add_subdirectory(jit)
