hotloop_add_module(array
  SOURCES reductions.cpp running_reduction.cpp detail/chunking.cpp detail/layout.cpp detail/pieces.cpp detail/plan.cpp
          detail/reduction_plan.cpp detail/tile_copy.cpp detail/tiling.cpp
  KERNELS detail/accumulate_plan.cpp detail/reduction_kernels.cpp)
