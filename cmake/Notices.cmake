# Installs the licence notices of everything that is bundled or compiled in, from its own source or package.
# Those of a Kokkos that was built here are in its prefix, which is installed whole.

# Installs the files that match the patterns in ARGN as the notices of `name`.
function(hotloop_install_notices name component)
  file(GLOB notices LIST_DIRECTORIES false ${ARGN})
  if(NOT notices)
    message(WARNING "The package of ${name} has no licence file. Before you pass on binaries, "
                    "add its notice to ${HOTLOOP_NOTICE_FOLDER}/${name}.")
  endif()
  if(component STREQUAL "python")
    list(APPEND component EXCLUDE_FROM_ALL)
  endif()
  install(FILES ${notices} DESTINATION ${HOTLOOP_NOTICE_FOLDER}/${name} COMPONENT ${component})
endfunction()

# For a library installed under `prefix`. Distributions differ in where they keep notices, and by what name.
function(hotloop_install_package_notices name prefix)
  foreach(package ${name} ${ARGN})
    list(APPEND patterns ${prefix}/share/doc/${package}/copyright ${prefix}/share/doc/${package}/LICENSE*
                         ${prefix}/share/licenses/${package}/* ${prefix}/share/${package}/copyright)
  endforeach()
  hotloop_install_notices(${name} Unspecified ${patterns})
endfunction()

function(hotloop_install_header_notices name target)
  get_target_property(includes ${target} INTERFACE_INCLUDE_DIRECTORIES)
  list(GET includes 0 include)
  hotloop_install_package_notices(${name} ${include}/.. ${ARGN})
endfunction()

function(hotloop_install_python_notices name)
  execute_process(COMMAND ${Python_EXECUTABLE} -c [[
import importlib.metadata, sys
files = importlib.metadata.files(sys.argv[1]) or []
own = [f for f in files if f.name.startswith("LICENSE") and f.parent.name.endswith((".dist-info", "licenses"))]
print(*(f.locate() for f in own), sep=";", end="")]] ${name} OUTPUT_VARIABLE notices ERROR_QUIET)
  hotloop_install_notices(${name} python "${notices}")
endfunction()

hotloop_install_notices(hotloop Unspecified ${PROJECT_SOURCE_DIR}/LICENSE)
hotloop_install_header_notices(cli11 CLI11::CLI11 libcli11-dev cli11-devel)
hotloop_install_header_notices(fast_float FastFloat::fast_float libfast-float-dev fast_float-devel fast-float)
hotloop_install_header_notices(nlohmann-json nlohmann_json::nlohmann_json nlohmann-json3-dev json-devel)
hotloop_install_header_notices(xxhash xxHash::xxhash libxxhash-dev xxhash-libs)
if(NOT HOTLOOP_KOKKOS_PREFIX)
  hotloop_install_package_notices(kokkos ${Kokkos_DIR}/../../.. libkokkos-dev)
  hotloop_install_package_notices(kokkos-kernels ${KokkosKernels_DIR}/../../..)
endif()

if(HOTLOOP_HAS_PYTHON)
  hotloop_install_python_notices(nanobind)
  hotloop_install_python_notices(numpy)
  # nanobind brings this hash map, whose notice is only at the top of its header.
  file(GLOB robin_map ${nanobind_DIR}/../ext/robin_map/include/tsl/robin_map.h)
  if(robin_map)
    file(READ ${robin_map} header)
    string(FIND "${header}" "#ifndef" length)
    string(SUBSTRING "${header}" 0 ${length} notice)
    file(WRITE ${PROJECT_BINARY_DIR}/robin-map/LICENSE "${notice}")
  endif()
  hotloop_install_notices(robin-map python ${PROJECT_BINARY_DIR}/robin-map/LICENSE)
endif()
