# Kokkos 3.4.01 predates GCC 13, CMake 4, C++20 in nvcc, CUDA 13 and every GPU after Ampere. These edits to a
# private copy of its source bridge that. Kokkos 4.7.01 and later need none.
function(hotloop_replace_in file old new)
  file(READ ${file} text)
  string(FIND "${text}" "${old}" position)
  if(position EQUAL -1)
    message(FATAL_ERROR "${file} is not that of Kokkos 3.4.01: it lacks '${old}'")
  endif()
  string(REPLACE "${old}" "${new}" text "${text}")
  file(WRITE ${file} "${text}")
endfunction()

function(hotloop_adapt_old_kokkos_to_cuda source)
  hotloop_replace_in(${source}/bin/nvcc_wrapper "-std=c++11|--std=c++14|" "-std=c++11|-std=c++20|--std=c++14|")
  hotloop_replace_in(${source}/bin/nvcc_wrapper "sm_35" "sm_${HOTLOOP_CUDA_SM}")
  hotloop_replace_in(${source}/cmake/kokkos_test_cxx_std.cmake "-std=c++17\")" "-std=c++17;-std=c++20\")")
  if(HOTLOOP_CUDA_SM GREATER 86)
    hotloop_replace_in(${source}/cmake/kokkos_arch.cmake "AMPERE80  sm_80" "AMPERE80 sm_${HOTLOOP_CUDA_SM}")
  endif()
  # It copies CUDA's targets into its package file by hand, and wrongly under CMake 4.
  set(finder ${source}/cmake/Modules/FindTPLCUDA.cmake)
  hotloop_replace_in(${finder} "KOKKOS_EXPORT_IMPORTED_TPL(CUDA::cuda_driver)" "")
  hotloop_replace_in(${finder} "KOKKOS_EXPORT_IMPORTED_TPL(CUDA::cudart)" [[
    KOKKOS_APPEND_CONFIG_LINE("IF(NOT CUDAToolkit_ROOT)")
    KOKKOS_APPEND_CONFIG_LINE("SET(CUDAToolkit_ROOT \"${CUDAToolkit_BIN_DIR}/..\")")
    KOKKOS_APPEND_CONFIG_LINE("ENDIF()")
    KOKKOS_APPEND_CONFIG_LINE("FIND_DEPENDENCY(CUDAToolkit)")]])
  set(cuda ${source}/core/src/Cuda)
  hotloop_replace_in(${cuda}/Kokkos_Cuda_Half.hpp "#ifdef KOKKOS_ENABLE_CUDA" "#if 0")
  hotloop_replace_in(${cuda}/Kokkos_Cuda_BlockSize_Deduction.hpp "switch (compute_capability)"
                     "switch (compute_capability > 86 || compute_capability == 72 ? 86 : compute_capability)")
  if(CUDAToolkit_VERSION_MAJOR GREATER_EQUAL 13)
    hotloop_replace_in(${cuda}/Kokkos_CudaSpace.cpp "bytes, space.cuda_device(),"
                       "bytes, cudaMemLocation{cudaMemLocationTypeDevice, space.cuda_device()}, 0,")
  endif()
endfunction()

function(hotloop_adapt_old_kokkos source)
  file(STRINGS ${source}/CMakeLists.txt is_version_3 REGEX "Kokkos_VERSION_MAJOR 3")
  if(NOT is_version_3)
    return()
  endif()
  hotloop_replace_in(${source}/core/src/impl/Kokkos_MemoryPool.cpp "#include <ostream>"
                     "#include <cstdint>\n#include <ostream>")
  if(HOTLOOP_BACKEND STREQUAL "cuda")
    hotloop_adapt_old_kokkos_to_cuda(${source})
  endif()
endfunction()
