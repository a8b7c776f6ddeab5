hotloop_add_module(slope
  SOURCES analysis.cpp section.cpp study.cpp detail/warnings.cpp detail/geometry.cpp detail/parameter.cpp
    detail/survey.cpp
  KERNELS detail/solver.cpp)
