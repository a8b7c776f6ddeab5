hotloop_add_module(factorize
  SOURCES ids.cpp ratings.cpp detail/groups.cpp detail/schedule.cpp detail/tuner.cpp
  KERNELS fit.cpp fold_in.cpp predict.cpp recommend.cpp textbook.cpp detail/columns.cpp)
