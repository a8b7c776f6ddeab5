# One build makes one variant: a back end and an instruction set.
# Sets HOTLOOP_ISA_NAME, HOTLOOP_CUDA_SM and HOTLOOP_VARIANT_FLAGS, or stops if the tools cannot build it.
include(CheckCXXSourceCompiles)

# A message that starts with a space is not wrapped.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -E -x c++
                        ${CMAKE_CURRENT_LIST_DIR}/../src/hotloop/formula/detail/compiler_check.hpp
                OUTPUT_QUIET ERROR_VARIABLE complaint)
if(complaint MATCHES "unsupported_compiler")
  message(FATAL_ERROR " hotloop needs GCC 11 or later, or Clang 16 or later with the libstdc++ of such a GCC, and "
                      "${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}. Set CXX to another")
endif()

if(NOT HOTLOOP_BACKEND MATCHES "^(serial|openmp|cuda)$")
  message(FATAL_ERROR "HOTLOOP_BACKEND is '${HOTLOOP_BACKEND}'; expected serial, openmp or cuda")
endif()

set(HOTLOOP_ISA_NAME ${HOTLOOP_ISA})
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64" AND HOTLOOP_ISA STREQUAL "native")
  set(HOTLOOP_ISA_NAME baseline)
elseif(HOTLOOP_ISA STREQUAL "native")
  # Rounding down to a named level keeps the flags, and so the cache of compiled functions, portable.
  set(CMAKE_REQUIRED_FLAGS -march=native)
  check_cxx_source_compiles("int main() { return __AVX2__ + __FMA__ + __BMI2__; }" HOTLOOP_CPU_HAS_AVX2)
  check_cxx_source_compiles("int main() { return __AVX512BW__ + __AVX512DQ__ + __AVX512VL__; }"
                            HOTLOOP_CPU_HAS_AVX512)
  unset(CMAKE_REQUIRED_FLAGS)
  if(HOTLOOP_CPU_HAS_AVX512)
    set(HOTLOOP_ISA_NAME avx512)
  elseif(HOTLOOP_CPU_HAS_AVX2)
    set(HOTLOOP_ISA_NAME avx2)
  else()
    set(HOTLOOP_ISA_NAME baseline)
  endif()
endif()

# Without contraction an element's bits do not depend on where the compiler inlined its formula.
set(HOTLOOP_VARIANT_FLAGS -ffp-contract=off -fno-math-errno -Wno-psabi)
if(HOTLOOP_ISA_NAME STREQUAL "avx512")
  list(APPEND HOTLOOP_VARIANT_FLAGS -march=x86-64-v4 -mprefer-vector-width=512)
elseif(HOTLOOP_ISA_NAME STREQUAL "avx2")
  # With generic tuning GCC copies lanes in halves, and each full load that follows stalls.
  list(APPEND HOTLOOP_VARIANT_FLAGS -march=x86-64-v3 -mtune=skylake-avx512)
elseif(NOT HOTLOOP_ISA_NAME STREQUAL "baseline")
  message(FATAL_ERROR "HOTLOOP_ISA is '${HOTLOOP_ISA}'; expected native, baseline, avx2 or avx512")
endif()

if(HOTLOOP_BACKEND STREQUAL "cuda")
  set(HOTLOOP_CUDA_SM ${HOTLOOP_CUDA_ARCH})
  if(HOTLOOP_CUDA_ARCH STREQUAL "native")
    execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                    OUTPUT_VARIABLE capability ERROR_QUIET)
    if(capability MATCHES "^([0-9]+)\\.([0-9])")
      set(HOTLOOP_CUDA_SM ${CMAKE_MATCH_1}${CMAKE_MATCH_2})
    else()
      set(HOTLOOP_CUDA_SM 90)
      message(STATUS "No GPU found: building for sm_90. Set HOTLOOP_CUDA_ARCH for another")
    endif()
  endif()
  find_package(CUDAToolkit REQUIRED)
  if(CUDAToolkit_VERSION_MAJOR LESS 12)
    message(FATAL_ERROR " hotloop needs CUDA 12 or later, and ${CUDAToolkit_NVCC_EXECUTABLE} is ${CUDAToolkit_VERSION}")
  endif()
  execute_process(COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} --list-gpu-code OUTPUT_VARIABLE known)
  if(NOT HOTLOOP_CUDA_SM GREATER_EQUAL 60)
    message(FATAL_ERROR " HOTLOOP_CUDA_ARCH is '${HOTLOOP_CUDA_SM}'; expected a compute capability from 60 up, such as 86")
  elseif(NOT known MATCHES "sm_${HOTLOOP_CUDA_SM}\n")
    set(advice "a later toolkit")
    if(HOTLOOP_CUDA_SM LESS 75)
      set(advice "CUDA 12")
    endif()
    message(FATAL_ERROR " CUDA ${CUDAToolkit_VERSION} cannot compile for sm_${HOTLOOP_CUDA_SM}; that needs ${advice}")
  endif()
endif()

if(HOTLOOP_SANITIZE)
  add_compile_options(-fsanitize=${HOTLOOP_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${HOTLOOP_SANITIZE})
endif()
message(STATUS "hotloop variant: ${HOTLOOP_BACKEND}, ${HOTLOOP_ISA_NAME}")
