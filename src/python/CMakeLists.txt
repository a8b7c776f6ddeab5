# The extension module of this variant. With PYTHONPATH=<build>/python the package works uninstalled;
# package/CMakeLists.txt gathers the install trees of several variants into a wheel.

execute_process(COMMAND ${Python_EXECUTABLE} -c "import numpy; print(numpy.get_include())"
                OUTPUT_VARIABLE numpy_headers OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

file(GLOB bindings CONFIGURE_DEPENDS bindings/*.cpp)
nanobind_add_module(hotloop_python NB_SUPPRESS_WARNINGS NOMINSIZE NB_DOMAIN hotloop ${bindings})
# Short calls spend their time here, and -Os copies an Array far more slowly.
target_compile_options(hotloop_python PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O2>)
set_target_properties(nanobind-static PROPERTIES UNITY_BUILD OFF)
target_link_libraries(hotloop_python PRIVATE hotloop::library)
target_include_directories(hotloop_python SYSTEM PRIVATE ${numpy_headers})
set_property(SOURCE bindings/runtime.cpp PROPERTY COMPILE_DEFINITIONS HOTLOOP_VERSION="${PROJECT_VERSION}")

# What the loader checks before it touches this variant's machine code.
set(variant ${HOTLOOP_ISA_NAME})
set(cpu_level 1)
if(HOTLOOP_VARIANT_FLAGS MATCHES "-march=x86-64-v([0-9])")
  set(cpu_level ${CMAKE_MATCH_1})
endif()
set(gpu_capability 0)
set(cuda_major 0)
set(cuda_folder "")
if(HOTLOOP_BACKEND STREQUAL "cuda")
  set(variant cuda)
  set(gpu_capability ${HOTLOOP_CUDA_SM})
  set(cuda_major ${CUDAToolkit_VERSION_MAJOR})
  # Toolkits are often outside the loader's search path.
  set(cuda_folder ${CUDAToolkit_LIBRARY_DIR})
  set_property(TARGET hotloop_library APPEND PROPERTY INSTALL_RPATH ${cuda_folder})
endif()

set(site ${PROJECT_BINARY_DIR}/python)
set(variant_folder ${site}/hotloop_variants/${variant})
file(CONFIGURE OUTPUT ${variant_folder}/__init__.py CONTENT
"CPU_LEVEL = ${cpu_level}
GPU_CAPABILITY = ${gpu_capability}
CUDA_MAJOR = ${cuda_major}
CUDA_FOLDER = \"${cuda_folder}\"
")
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/hotloop ${site}/hotloop SYMBOLIC)
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${variant_folder}/bin SYMBOLIC)
set_target_properties(hotloop_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${variant_folder}
                                                INSTALL_RPATH "$ORIGIN/lib")

include(Loader.cmake)
hotloop_add_loader(${site}/hotloop_variants ${variant})
add_dependencies(hotloop_python hotloop_cpu_probe)

install(TARGETS hotloop_python LIBRARY DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
install(FILES ${variant_folder}/__init__.py DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
