hotloop_add_module(slope
  SOURCES analysis.cpp section.cpp slice_table.cpp study.cpp detail/geometry.cpp detail/given_surface.cpp
    detail/mouths.cpp detail/parameter.cpp detail/plan.cpp detail/slabs.cpp detail/survey.cpp
    detail/warnings.cpp
  KERNELS detail/blocks.cpp detail/solver.cpp detail/polylines.cpp detail/slice_rows.cpp)
