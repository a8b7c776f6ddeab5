include(${CMAKE_CURRENT_LIST_DIR}/Download.cmake)

# A compiler with a C library of its own, as conda's has, cannot use the system's headers.
if(NOT "/usr/include" IN_LIST CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES)
  list(APPEND CMAKE_IGNORE_PATH /usr/include)
endif()

find_package(Threads REQUIRED)
hotloop_find_headers(nlohmann_json::nlohmann_json nlohmann/json.hpp nlohmann-json3-dev)
hotloop_find_headers(CLI11::CLI11 CLI/CLI.hpp libcli11-dev)
hotloop_find_headers(FastFloat::fast_float fast_float/fast_float.h libfast-float-dev)
hotloop_find_headers(xxHash::xxhash xxhash.h libxxhash-dev)
target_compile_definitions(xxHash::xxhash INTERFACE XXH_INLINE_ALL)
# GCC 12.2 warns there about its own intrinsics.
target_compile_options(xxHash::xxhash INTERFACE -Wno-uninitialized)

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

list(APPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_LIST_DIR})
hotloop_find_optional(NETCDF NetCDF)
hotloop_find_optional(ZLIB ZLIB)

set(MPI_CXX_SKIP_MPICXX ON)
hotloop_find_optional(MPI MPI COMPONENTS CXX)

hotloop_find_optional(PYTHON Python 3.11 COMPONENTS Interpreter Development.Module)
if(HOTLOOP_HAS_PYTHON)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  hotloop_find_optional(PYTHON nanobind CONFIG)
endif()
message(STATUS "NetCDF: ${HOTLOOP_HAS_NETCDF}, zlib: ${HOTLOOP_HAS_ZLIB}, MPI: ${HOTLOOP_HAS_MPI}, Python: ${HOTLOOP_HAS_PYTHON}")

# Last, as it may take a minute.
include(${CMAKE_CURRENT_LIST_DIR}/Kokkos.cmake)
