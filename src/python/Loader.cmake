# Fills `folder` with the top of the package hotloop_variants: the variants' names and the CPU probe.
function(hotloop_add_loader folder)
  list(JOIN ARGN " " names)
  file(CONFIGURE OUTPUT ${folder}/__init__.py CONTENT "NAMES = \"${names}\".split()\n")
  Python_add_library(hotloop_cpu_probe MODULE WITH_SOABI ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/cpu_probe.cpp)
  target_compile_features(hotloop_cpu_probe PRIVATE cxx_std_20)
  set_target_properties(hotloop_cpu_probe PROPERTIES OUTPUT_NAME _cpu LIBRARY_OUTPUT_DIRECTORY ${folder})
endfunction()
