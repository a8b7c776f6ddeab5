hotloop_add_tests(factorize SOURCES fit_test.cpp model_test.cpp ranking_test.cpp KERNELS schedule_test.cpp crs_matrix_test.cpp)

if(HOTLOOP_HAS_MPI)
  hotloop_add_program(factorize_ranks_check SOURCES ranks_check.cpp OPTIONS -O1)
  foreach(ranks 2 3)
    add_test(NAME factorize.ranks_${ranks} COMMAND ${MPIEXEC_EXECUTABLE} -n ${ranks} $<TARGET_FILE:factorize_ranks_check>)
    set_tests_properties(factorize.ranks_${ranks} PROPERTIES TIMEOUT 120 ENVIRONMENT "${HOTLOOP_MPI_TEST_ENVIRONMENT}")
  endforeach()
endif()
