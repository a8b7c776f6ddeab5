hotloop_add_module(factorize
  SOURCES fit.cpp ids.cpp ratings.cpp detail/columns.cpp detail/groups.cpp detail/schedule.cpp
          detail/trainer.cpp detail/tuner.cpp
  KERNELS fold_in.cpp predict.cpp recommend.cpp textbook.cpp detail/descent.cpp detail/item_scores.cpp)
