hotloop_add_module(factorize
  SOURCES ids.cpp ranking.cpp ratings.cpp recommender.cpp detail/groups.cpp detail/ranking_search.cpp
          detail/schedule.cpp detail/sparse_rows.cpp detail/tuner.cpp detail/update.cpp
  KERNELS fit.cpp predict.cpp textbook.cpp detail/als.cpp detail/columns.cpp detail/listing.cpp
          detail/ridge.cpp)
