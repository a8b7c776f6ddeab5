hotloop_add_module(array
  SOURCES detail/accumulate_plan.cpp detail/layout.cpp detail/plan.cpp detail/tile_copy.cpp)
