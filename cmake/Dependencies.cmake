include(${CMAKE_CURRENT_LIST_DIR}/Download.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/Kokkos.cmake)

find_package(Threads REQUIRED)
hotloop_find_headers(nlohmann_json nlohmann-json3-dev)
hotloop_find_headers(CLI11 libcli11-dev)
hotloop_find_headers(FastFloat libfast-float-dev)

# find_package for a feature whose switch HOTLOOP_<feature> is ON, OFF or AUTO. Sets HOTLOOP_HAS_<feature>.
macro(hotloop_find_optional feature package)
  if(HOTLOOP_${feature} STREQUAL "AUTO")
    find_package(${package} ${ARGN} QUIET)
  elseif(HOTLOOP_${feature})
    find_package(${package} ${ARGN} REQUIRED)
  endif()
  set(HOTLOOP_HAS_${feature} OFF)
  if(${package}_FOUND)
    set(HOTLOOP_HAS_${feature} ON)
  endif()
endmacro()

hotloop_find_optional(NETCDF netCDF CONFIG)

set(MPI_CXX_SKIP_MPICXX ON)
hotloop_find_optional(MPI MPI COMPONENTS CXX)

hotloop_find_optional(PYTHON Python 3.10 COMPONENTS Interpreter Development.Module)
if(HOTLOOP_HAS_PYTHON)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  hotloop_find_optional(PYTHON nanobind CONFIG)
endif()
message(STATUS "NetCDF: ${HOTLOOP_HAS_NETCDF}, MPI: ${HOTLOOP_HAS_MPI}, Python: ${HOTLOOP_HAS_PYTHON}")
