# The installed tree is one relocatable variant: bin, lib, include and share/hotloop/toolchain.txt.
include(CMakePackageConfigHelpers)

set_target_properties(hotloop_variant PROPERTIES EXPORT_NAME variant)
set_target_properties(hotloop_kokkos PROPERTIES EXPORT_NAME kokkos)
install(TARGETS hotloop_library hotloop_hotloop hotloop_variant hotloop_kokkos EXPORT hotloop
        LIBRARY DESTINATION lib)
install(DIRECTORY src/hotloop DESTINATION include FILES_MATCHING PATTERN "*.hpp")
install(EXPORT hotloop NAMESPACE hotloop:: FILE hotloopTargets.cmake DESTINATION lib/cmake/hotloop)
configure_package_config_file(cmake/hotloopConfig.cmake.in hotloopConfig.cmake INSTALL_DESTINATION lib/cmake/hotloop)
write_basic_package_version_file(hotloopConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/hotloopConfig.cmake ${PROJECT_BINARY_DIR}/hotloopConfigVersion.cmake
        DESTINATION lib/cmake/hotloop)

# Writes what core/toolchain.hpp reads: how to compile a user's function against this variant.
function(hotloop_write_toolchain path include_folder kokkos_includes kokkos_prefix kokkos_library)
  set(compiler ${CMAKE_CXX_COMPILER})
  if(HOTLOOP_BACKEND STREQUAL "cuda" AND Kokkos_CXX_COMPILER_ID STREQUAL "NVIDIA")
    set(compiler ${kokkos_prefix}/bin/nvcc_wrapper)
  endif()
  set(options "$<TARGET_PROPERTY:hotloop_hotloop,INTERFACE_COMPILE_OPTIONS>")
  set(definitions "$<TARGET_PROPERTY:hotloop_hotloop,INTERFACE_COMPILE_DEFINITIONS>")
  file(GENERATE OUTPUT ${path} CONTENT
"compiler ${compiler}
flag -std=c++20
flag -fPIC
flag $<JOIN:$<REMOVE_DUPLICATES:${options}>,\nflag >
$<$<BOOL:${definitions}>:flag -D$<JOIN:${definitions},\nflag -D>>
include ${include_folder}
include $<JOIN:${kokkos_includes},\ninclude >
library ${kokkos_library}
")
endfunction()

set(kokkos_includes "$<REMOVE_DUPLICATES:$<TARGET_PROPERTY:hotloop_kokkos,INTERFACE_INCLUDE_DIRECTORIES>>")
set(kokkos_includes "$<FILTER:${kokkos_includes},EXCLUDE,^/usr/include$>")
cmake_path(SET kokkos_prefix NORMALIZE ${Kokkos_DIR}/../../..)
hotloop_write_toolchain(share/hotloop/toolchain.txt ${PROJECT_SOURCE_DIR}/src ${kokkos_includes} ${kokkos_prefix}
                        $<TARGET_FILE:Kokkos::kokkoscore>)
if(HOTLOOP_KOKKOS_PREFIX)
  install(DIRECTORY ${HOTLOOP_KOKKOS_PREFIX}/ DESTINATION . USE_SOURCE_PERMISSIONS)
  hotloop_write_toolchain(installed/toolchain.txt ./include ./include/kokkos . ./lib/$<TARGET_FILE_NAME:Kokkos::kokkoscore>)
else()
  set_property(TARGET hotloop_library PROPERTY INSTALL_RPATH_USE_LINK_PATH ON)
  hotloop_write_toolchain(installed/toolchain.txt ./include ${kokkos_includes} ${kokkos_prefix}
                        $<TARGET_FILE:Kokkos::kokkoscore>)
endif()
install(FILES ${PROJECT_BINARY_DIR}/installed/toolchain.txt DESTINATION share/hotloop)
