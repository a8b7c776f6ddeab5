# What pip builds: one sub-build of the whole project for each variant, installed side by side.
cmake_minimum_required(VERSION 3.22)
project(hotloop_package LANGUAGES CXX)
include(ExternalProject)

set(HOTLOOP_VARIANTS native CACHE STRING "native, portable, or some of baseline,avx2,avx512")
option(HOTLOOP_CUDA "Add the CUDA variant" OFF)
set(HOTLOOP_BACKEND openmp CACHE STRING "The back end of the CPU variants: openmp or serial")
if(HOTLOOP_BACKEND STREQUAL "cuda")
  message(FATAL_ERROR "Set HOTLOOP_CUDA=ON instead: it adds the CUDA variant to those for the CPU")
endif()
cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../../..)

if(HOTLOOP_VARIANTS STREQUAL "native")
  set(HOTLOOP_ISA native)
  include(${root}/cmake/Variant.cmake)
  set(variants ${HOTLOOP_ISA_NAME})
elseif(HOTLOOP_VARIANTS STREQUAL "portable")
  set(variants baseline)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    list(APPEND variants avx2 avx512)
  endif()
  # The command would not start on a machine that lacks the same build of MPI.
  set(HOTLOOP_MPI OFF CACHE STRING "")
else()
  string(REPLACE "," ";" variants ${HOTLOOP_VARIANTS})
endif()

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)

# The user's settings hold for every variant.
set(settings -DPython_EXECUTABLE:FILEPATH=${Python_EXECUTABLE} -DHOTLOOP_PYTHON:STRING=ON)
get_cmake_property(names CACHE_VARIABLES)
list(FILTER names INCLUDE REGEX "^HOTLOOP_|_ROOT$|^CMAKE_(CXX_(COMPILER|FLAGS)|PREFIX_PATH|BUILD_TYPE|UNITY_BUILD)")
list(FILTER names EXCLUDE REGEX "^HOTLOOP_(BACKEND|ISA|PYTHON)$")
foreach(name IN LISTS names)
  string(REPLACE ";" "|" value "$CACHE{${name}}")
  list(APPEND settings "-D${name}:STRING=${value}")
endforeach()

function(hotloop_add_variant name backend isa)
  set(build ${PROJECT_BINARY_DIR}/${name})
  ExternalProject_Add(variant_${name} SOURCE_DIR ${root} BINARY_DIR ${build} PREFIX steps LIST_SEPARATOR |
                      CMAKE_CACHE_ARGS ${settings} -DHOTLOOP_BACKEND:STRING=${backend} -DHOTLOOP_ISA:STRING=${isa}
                      BUILD_ALWAYS ON INSTALL_COMMAND ""
                      USES_TERMINAL_CONFIGURE ON USES_TERMINAL_BUILD ON)  # which also has them take turns
  foreach(component Unspecified python)
    install(CODE "execute_process(COMMAND \"${CMAKE_COMMAND}\" --install \"${build}\" --component ${component}
                                  --prefix \"\${CMAKE_INSTALL_PREFIX}/hotloop_variants/${name}\"
                                  OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)")
  endforeach()
endfunction()

foreach(isa IN LISTS variants)
  hotloop_add_variant(${isa} ${HOTLOOP_BACKEND} ${isa})
endforeach()
if(HOTLOOP_CUDA)
  # Its host code must suit any machine that has a GPU, and those all have AVX2.
  list(GET variants 0 isa)
  if("avx2" IN_LIST variants)
    set(isa avx2)
  endif()
  hotloop_add_variant(cuda cuda ${isa})
  list(APPEND variants cuda)
endif()

include(../Loader.cmake)
hotloop_add_loader(${PROJECT_BINARY_DIR}/loader ${variants})
install(DIRECTORY ${PROJECT_BINARY_DIR}/loader/ DESTINATION hotloop_variants)
