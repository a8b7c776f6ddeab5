# Finds Kokkos and Kokkos Kernels: installed ones, else sources that the user names, else Debian's sources.
# Sources are built once into the cache folder, as shared libraries that every instruction set can use.
# Sets HOTLOOP_KOKKOS_PREFIX to that build, which is then installed beside hotloop.
include(${CMAKE_CURRENT_LIST_DIR}/KokkosEdits.cmake)

set(HOTLOOP_KOKKOS_SOURCE "" CACHE PATH "A Kokkos source folder or archive to build")
set(HOTLOOP_KOKKOS_KERNELS_SOURCE "" CACHE PATH "The Kokkos Kernels source of the same release")
set(HOTLOOP_KOKKOS_OPTIONS "" CACHE STRING "More CMake options for those two builds, as a list")
set(HOTLOOP_NOTICE_FOLDER share/hotloop/licenses)

function(hotloop_unpack_debian_kokkos destination)
  set(archive_name trilinos_13.2.0.orig.tar.gz)
  set(download ${HOTLOOP_DEPENDENCY_DIR}/download)
  message(STATUS "Downloading Kokkos 3.4.01 in Debian's ${archive_name} (166 MB)")
  hotloop_apt_get(${download} source --download-only trilinos)
  if(NOT EXISTS ${download}/${archive_name})
    message(FATAL_ERROR
      "No Kokkos with the ${HOTLOOP_BACKEND} back end is installed, and apt did not supply ${archive_name}.\n"
      "Get the same release of https://github.com/kokkos/kokkos and https://github.com/kokkos/kokkos-kernels "
      "and name their folders or archives in HOTLOOP_KOKKOS_SOURCE and HOTLOOP_KOKKOS_KERNELS_SOURCE, or add "
      "an installation of both to CMAKE_PREFIX_PATH.\n${HOTLOOP_APT_LOG}")
  endif()
  file(SHA256 ${download}/${archive_name} checksum)
  if(NOT checksum STREQUAL "0ddb47784ba7b8a6b9a07a4822b33be508feb4ccd54301b2a5d10c9e54524b90")
    message(FATAL_ERROR "${download}/${archive_name} has the unexpected SHA-256 ${checksum}")
  endif()
  set(packages Trilinos-trilinos-release-13-2-0/packages)
  file(ARCHIVE_EXTRACT INPUT ${download}/${archive_name} DESTINATION ${download}
       PATTERNS ${packages}/kokkos ${packages}/kokkos-kernels)
  file(RENAME ${download}/${packages} ${destination})
  file(REMOVE_RECURSE ${download})
endfunction()

# Puts a private copy of a source folder or archive at `destination`.
function(hotloop_stage_source source destination)
  if(IS_DIRECTORY ${source})
    file(COPY ${source}/ DESTINATION ${destination} PATTERN .git EXCLUDE)
  else()
    file(ARCHIVE_EXTRACT INPUT ${source} DESTINATION ${destination}-archive)
    file(GLOB top_folder ${destination}-archive/*)
    file(RENAME ${top_folder} ${destination})
  endif()
endfunction()

# Those of the libraries in its tpls folder too, but for the one that only its tests use.
function(hotloop_copy_notices source destination)
  foreach(name LICENSE* NOTICE* Copyright* COPYRIGHT*)
    file(GLOB notices RELATIVE ${source} ${source}/${name} ${source}/tpls/*/${name})
    list(FILTER notices EXCLUDE REGEX "^tpls/gtest/")
    foreach(notice IN LISTS notices)
      cmake_path(GET notice PARENT_PATH folder)
      file(COPY ${source}/${notice} DESTINATION ${destination}/${folder})
    endforeach()
  endforeach()
endfunction()

function(hotloop_build_and_install source prefix)
  cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
  if("$ENV{CMAKE_BUILD_PARALLEL_LEVEL}" GREATER 0)
    set(cores $ENV{CMAKE_BUILD_PARALLEL_LEVEL})
  endif()
  hotloop_run(${CMAKE_COMMAND} -S ${source} -B ${source}-build -G ${CMAKE_GENERATOR}
              -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM} -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
              -DCMAKE_TOOLCHAIN_FILE=${CMAKE_TOOLCHAIN_FILE} "-DCMAKE_SHARED_LINKER_FLAGS=${CMAKE_SHARED_LINKER_FLAGS}"
              -DCMAKE_CXX_COMPILER_LAUNCHER= -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_STANDARD=20
              -DCMAKE_CXX_EXTENSIONS=OFF -DBUILD_SHARED_LIBS=ON -DCMAKE_INSTALL_PREFIX=${prefix}
              -DCMAKE_PREFIX_PATH=${prefix} -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_INSTALL_INCLUDEDIR=include/kokkos
              "-DCMAKE_INSTALL_RPATH=$ORIGIN" -DCMAKE_POLICY_VERSION_MINIMUM=3.10 ${ARGN} ${HOTLOOP_KOKKOS_OPTIONS})
  hotloop_run(${CMAKE_COMMAND} --build ${source}-build --target install --parallel ${cores})
endfunction()

function(hotloop_kokkos_cuda_options source result)
  # Each release has its own list, in lines such as check_cuda_arch(PASCAL61 sm_61).
  file(READ ${source}/cmake/kokkos_arch.cmake known)
  if(NOT known MATCHES "\\(([A-Z]+[0-9]+) +sm_${HOTLOOP_CUDA_SM}\\)")
    message(FATAL_ERROR "This release of Kokkos does not know sm_${HOTLOOP_CUDA_SM}; name a later one")
  endif()
  set(architecture ${CMAKE_MATCH_1})
  set(${result} -DKokkos_ENABLE_CUDA=ON -DKokkos_ENABLE_CUDA_LAMBDA=ON -DKokkos_ENABLE_CUDA_CONSTEXPR=ON
                -DKokkos_ARCH_${architecture}=ON PARENT_SCOPE)
endfunction()

function(hotloop_build_kokkos work prefix)
  message(STATUS "Building Kokkos and Kokkos Kernels into ${prefix}")
  file(REMOVE_RECURSE ${prefix})
  hotloop_adapt_old_kokkos(${work}/kokkos)
  if(HOTLOOP_BACKEND STREQUAL "cuda")
    hotloop_kokkos_cuda_options(${work}/kokkos options)
  endif()
  if(NOT HOTLOOP_BACKEND STREQUAL "serial")
    list(APPEND options -DKokkos_ENABLE_OPENMP=ON)
  endif()
  hotloop_build_and_install(${work}/kokkos ${prefix} -DKokkos_ENABLE_SERIAL=ON ${options})
  hotloop_build_and_install(${work}/kernels ${prefix} -DKokkosKernels_ADD_DEFAULT_ETI=OFF
                            -DKokkosKernels_ETI_ONLY=OFF -DKokkosKernels_NO_DEFAULT_CUDA_TPLS=ON
                            -DKokkosKernels_ENABLE_TPL_CUBLAS=OFF -DKokkosKernels_ENABLE_TPL_CUSPARSE=OFF)
  file(TOUCH ${prefix}.complete)
endfunction()

# Fills `prefix` with whatever it lacks of the libraries and their licence notices.
function(hotloop_provide_kokkos prefix)
  file(LOCK ${HOTLOOP_DEPENDENCY_DIR} DIRECTORY GUARD FUNCTION)
  set(notices ${prefix}/${HOTLOOP_NOTICE_FOLDER})
  if(EXISTS ${prefix}.complete AND EXISTS ${notices}/kokkos-kernels)
    return()
  endif()
  if(NOT HOTLOOP_KOKKOS_SOURCE)
    set(debian ${HOTLOOP_DEPENDENCY_DIR}/trilinos-13.2.0)
    if(NOT EXISTS ${debian})
      hotloop_unpack_debian_kokkos(${debian})
    endif()
    set(HOTLOOP_KOKKOS_SOURCE ${debian}/kokkos)
    set(HOTLOOP_KOKKOS_KERNELS_SOURCE ${debian}/kokkos-kernels)
  elseif(NOT HOTLOOP_KOKKOS_KERNELS_SOURCE)
    message(FATAL_ERROR "HOTLOOP_KOKKOS_SOURCE needs HOTLOOP_KOKKOS_KERNELS_SOURCE of the same release")
  endif()
  set(work ${prefix}-work)
  file(REMOVE_RECURSE ${work})
  hotloop_stage_source(${HOTLOOP_KOKKOS_SOURCE} ${work}/kokkos)
  hotloop_stage_source(${HOTLOOP_KOKKOS_KERNELS_SOURCE} ${work}/kernels)
  if(NOT EXISTS ${prefix}.complete)
    hotloop_build_kokkos(${work} ${prefix})
  endif()
  hotloop_copy_notices(${work}/kokkos ${notices}/kokkos)
  hotloop_copy_notices(${work}/kernels ${notices}/kokkos-kernels)
  file(REMOVE_RECURSE ${work})
endfunction()

# Imported targets cannot be withdrawn, so a separate CMake run looks at an installed Kokkos first.
function(hotloop_probe_installed_kokkos result)
  string(TOUPPER ${HOTLOOP_BACKEND} device)
  try_compile(found ${PROJECT_BINARY_DIR}/kokkos-probe ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/kokkos_probe kokkos_probe
              CMAKE_FLAGS -DWANTED_DEVICE=${device} "-DCMAKE_PREFIX_PATH=${CMAKE_PREFIX_PATH}"
                          -DKokkos_ROOT=${Kokkos_ROOT} -DKokkosKernels_ROOT=${KokkosKernels_ROOT})
  set(${result} ${found} PARENT_SCOPE)
endfunction()

if(NOT HOTLOOP_KOKKOS_SOURCE AND NOT DEFINED HOTLOOP_KOKKOS_IS_INSTALLED)
  hotloop_probe_installed_kokkos(is_installed)
  set(HOTLOOP_KOKKOS_IS_INSTALLED ${is_installed} CACHE INTERNAL "")
endif()
if(HOTLOOP_KOKKOS_IS_INSTALLED AND NOT HOTLOOP_KOKKOS_SOURCE)
  set(origin "an installation")
else()
  set(settings "${HOTLOOP_KOKKOS_OPTIONS}${CMAKE_TOOLCHAIN_FILE}${CMAKE_SHARED_LINKER_FLAGS}")
  if(HOTLOOP_BACKEND STREQUAL "cuda")
    file(SHA256 ${CMAKE_CURRENT_LIST_DIR}/KokkosEdits.cmake edits)
    string(APPEND settings ${edits})
  endif()
  string(SHA256 key "${HOTLOOP_KOKKOS_SOURCE} ${HOTLOOP_KOKKOS_KERNELS_SOURCE} ${settings}
                     ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION} ${CUDAToolkit_VERSION} ${HOTLOOP_CUDA_SM}")
  string(SUBSTRING ${key} 0 12 key)
  set(HOTLOOP_KOKKOS_PREFIX ${HOTLOOP_DEPENDENCY_DIR}/kokkos-${HOTLOOP_BACKEND}-${key})
  hotloop_provide_kokkos(${HOTLOOP_KOKKOS_PREFIX})
  set(Kokkos_DIR ${HOTLOOP_KOKKOS_PREFIX}/lib/cmake/Kokkos)
  set(KokkosKernels_DIR ${HOTLOOP_KOKKOS_PREFIX}/lib/cmake/KokkosKernels)
  set(origin "Debian's source package")
  if(HOTLOOP_KOKKOS_SOURCE)
    set(origin ${HOTLOOP_KOKKOS_SOURCE})
  endif()
endif()

# Only the targets that hold kernels go through nvcc: see hotloop_compile_as_kernels.
set(Kokkos_LAUNCH_COMPILER OFF)
find_package(Kokkos REQUIRED)
find_package(KokkosKernels REQUIRED)
message(STATUS "Kokkos ${Kokkos_VERSION} (${Kokkos_DEVICES}) from ${origin}")
