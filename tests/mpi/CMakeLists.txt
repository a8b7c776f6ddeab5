# Every rank runs the same checks, so this program has no use for GoogleTest's runner.
hotloop_add_program(world_check SOURCES world_check.cpp)
add_test(NAME mpi.alone COMMAND world_check)
if(HOTLOOP_HAS_MPI)
  foreach(ranks 2 3)
    add_test(NAME mpi.ranks_${ranks} COMMAND ${MPIEXEC_EXECUTABLE} -n ${ranks} $<TARGET_FILE:world_check>)
    set_tests_properties(mpi.ranks_${ranks} PROPERTIES TIMEOUT 120 ENVIRONMENT "${HOTLOOP_MPI_TEST_ENVIRONMENT}")
  endforeach()
endif()
