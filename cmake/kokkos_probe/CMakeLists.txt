# Builds only if an installed Kokkos has exactly the kind of back end wanted, with Kokkos Kernels.
cmake_minimum_required(VERSION 3.22)
project(kokkos_probe CXX)
find_package(Kokkos QUIET)
if(Kokkos_VERSION VERSION_GREATER_EQUAL 3.4 AND WANTED_DEVICE IN_LIST Kokkos_DEVICES
   AND (WANTED_DEVICE STREQUAL "CUDA" OR NOT "CUDA" IN_LIST Kokkos_DEVICES))
  find_package(KokkosKernels QUIET)
endif()
if(TARGET Kokkos::kokkoskernels)
  add_custom_target(verdict ALL ${CMAKE_COMMAND} -E true)
else()
  add_custom_target(verdict ALL ${CMAKE_COMMAND} -E false)
endif()
