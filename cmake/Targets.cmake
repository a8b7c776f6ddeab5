# The targets that users link, and the functions with which each folder adds to them.
#
#   hotloop::library   libhotloop and the headers that need no Kokkos; any C++20 compiler will do
#   hotloop::hotloop   that, with Kokkos and Kokkos Kernels, for Views and functors of one's own
#
# Each function takes SOURCES, which never see Kokkos, and KERNELS, which do and go through nvcc in a
# CUDA build. LINK names further libraries. A module is a layer's share of libhotloop.

add_library(hotloop_variant INTERFACE)
target_compile_features(hotloop_variant INTERFACE cxx_std_20)
target_compile_options(hotloop_variant INTERFACE ${HOTLOOP_VARIANT_FLAGS})
target_include_directories(hotloop_variant INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>
                                                     $<INSTALL_INTERFACE:include>)

add_library(hotloop_kokkos INTERFACE)
target_link_libraries(hotloop_kokkos INTERFACE Kokkos::kokkos Kokkos::kokkoskernels)
if(HOTLOOP_BACKEND STREQUAL "cuda")
  target_compile_options(hotloop_kokkos INTERFACE --fmad=false -expt-relaxed-constexpr)
  # Kokkos 4 calls the driver, which a login node lacks.
  target_link_options(hotloop_variant INTERFACE LINKER:--allow-shlib-undefined)
endif()

function(hotloop_compile_as_kernels target)
  target_link_libraries(${target} PRIVATE hotloop_kokkos)
  if(HOTLOOP_SANITIZE MATCHES "address")
    # Guarding each temporary of the inlined lanes takes ten times as long to compile.
    target_compile_options(${target} PRIVATE -fno-sanitize-address-use-after-scope)
  endif()
  if(HOTLOOP_BACKEND STREQUAL "cuda" AND NOT CMAKE_CXX_COMPILER MATCHES "nvcc_wrapper$")
    # Kokkos's launcher must come first on the command line, so it cannot be combined with ccache.
    set_target_properties(${target} PROPERTIES CXX_COMPILER_LAUNCHER "")
    kokkos_compilation(TARGET ${target})
  endif()
endfunction()

add_library(hotloop_library SHARED)
add_library(hotloop::library ALIAS hotloop_library)
set_target_properties(hotloop_library PROPERTIES OUTPUT_NAME hotloop EXPORT_NAME library)
target_link_libraries(hotloop_library PUBLIC hotloop_variant PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
hotloop_compile_as_kernels(hotloop_library)
# A linker with a sysroot, as conda's, does not follow libhotloop's run path to Kokkos and OpenMP.
list(JOIN CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES : compiler_libraries)
target_link_options(hotloop_library INTERFACE
  "LINKER:-rpath-link,$<TARGET_FILE_DIR:Kokkos::kokkoscore>$<BUILD_INTERFACE::${compiler_libraries}>")

add_library(hotloop_hotloop INTERFACE)
add_library(hotloop::hotloop ALIAS hotloop_hotloop)
set_target_properties(hotloop_hotloop PROPERTIES EXPORT_NAME hotloop)
target_link_libraries(hotloop_hotloop INTERFACE hotloop_library hotloop_kokkos)

# libhotloop with every optional component: what the command, the tests and the benchmarks link.
add_library(hotloop_everything INTERFACE)
target_link_libraries(hotloop_everything INTERFACE hotloop_library)

add_compile_options(-Wall -Wextra -fno-semantic-interposition)

function(hotloop_add_objects name)
  add_library(${name} OBJECT ${ARGN})
  target_link_libraries(${name} PRIVATE hotloop_variant)
  target_compile_definitions(${name} PRIVATE $<$<BOOL:${HOTLOOP_HAS_NETCDF}>:HOTLOOP_HAS_NETCDF>)
endfunction()

# Compiles SOURCES and KERNELS as the object libraries <name>_sources and <name>_kernels, into `target`.
function(hotloop_add_to target name)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "SOURCES;KERNELS;LINK;DEFINE;OPTIONS")
  foreach(kind SOURCES KERNELS)
    if(arg_${kind})
      string(TOLOWER ${name}_${kind} objects)
      hotloop_add_objects(${objects} ${arg_${kind}})
      target_link_libraries(${objects} PRIVATE ${arg_LINK})
      target_compile_definitions(${objects} PRIVATE ${arg_DEFINE})
      target_compile_options(${objects} PRIVATE ${arg_OPTIONS})
      target_sources(${target} PRIVATE $<TARGET_OBJECTS:${objects}>)
    endif()
  endforeach()
  if(arg_SOURCES AND HOTLOOP_SANITIZE)
    # They take far longer to optimize than to run, and the optimizer drops accesses that should be checked.
    target_compile_options(${name}_sources PRIVATE -O0)
  endif()
  if(arg_KERNELS)
    hotloop_compile_as_kernels(${name}_kernels)
    hotloop_compile_as_kernels(${target})
  endif()
  foreach(library IN LISTS arg_LINK)
    target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:${library}>)
  endforeach()
endfunction()

function(hotloop_add_module name)
  hotloop_add_to(hotloop_library ${name} ${ARGN})
endfunction()

# A static library hotloop::<name> beside libhotloop, for code that needs a large outside library
# (netcdf-c, MPI) and that the Python package has no use for.
function(hotloop_add_component name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK;DEFINE")
  add_library(hotloop_${name} STATIC ${arg_SOURCES})
  add_library(hotloop::${name} ALIAS hotloop_${name})
  set_target_properties(hotloop_${name} PROPERTIES EXPORT_NAME ${name})
  target_link_libraries(hotloop_${name} PUBLIC hotloop_library PRIVATE ${arg_LINK})
  target_compile_definitions(hotloop_${name} PRIVATE ${arg_DEFINE}
                             $<$<BOOL:${HOTLOOP_HAS_NETCDF}>:HOTLOOP_HAS_NETCDF>)
  target_link_libraries(hotloop_everything INTERFACE hotloop_${name})
  install(TARGETS hotloop_${name} EXPORT hotloop ARCHIVE DESTINATION lib)
endfunction()

function(hotloop_add_program name)
  add_executable(${name})
  target_link_libraries(${name} PRIVATE hotloop_everything)
  hotloop_add_to(${name} ${name} ${ARGN})
endfunction()

function(hotloop_add_folders)
  foreach(folder IN LISTS ARGN)
    add_subdirectory(${folder})
  endforeach()
endfunction()
