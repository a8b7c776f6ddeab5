find_package(GTest REQUIRED)

add_library(test_support INTERFACE)
target_include_directories(test_support INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_support INTERFACE GTest::gmock GTest::gtest_main)

# For tests that run the command, through support/run_command.hpp.
add_library(command_support INTERFACE)
target_compile_definitions(command_support INTERFACE HOTLOOP_COMMAND_FOLDER="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
add_dependencies(command_support hotloop_command)
if(HOTLOOP_HAS_MPI)
  target_compile_definitions(command_support INTERFACE HOTLOOP_MPIEXEC="${MPIEXEC_EXECUTABLE}")
endif()

file(STRINGS mpi/launcher.env HOTLOOP_MPI_TEST_ENVIRONMENT REGEX "^[A-Z]")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS mpi/launcher.env)

# The GoogleTest program <module>_tests. It takes SOURCES, KERNELS and LINK as a module does.
function(hotloop_add_tests module)
  # Tests are compiled far more often than their own loops matter.
  hotloop_add_program(${module}_tests ${ARGN} LINK test_support OPTIONS -O1)
  add_test(NAME ${module} COMMAND ${module}_tests)
  set_tests_properties(${module} PROPERTIES WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                       ENVIRONMENT "ASAN_OPTIONS=allocator_may_return_null=1;OMP_NUM_THREADS=3;OMP_WAIT_POLICY=passive;${HOTLOOP_MPI_TEST_ENVIRONMENT}")
endfunction()

hotloop_add_folders(core simd kokkos_ext array crop neat factorize slope formula table io plot weather mpi tools command manual install fuzz)
