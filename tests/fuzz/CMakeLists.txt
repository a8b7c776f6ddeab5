# Configured by itself with clang, this builds a libFuzzer program for each parser; `run` does that.
# As part of the main build it only compiles the targets, so that they keep up with the code.
cmake_minimum_required(VERSION 3.22)
file(GLOB targets CONFIGURE_DEPENDS *_fuzz.cpp)
if(COMMAND hotloop_add_objects)
  hotloop_add_objects(fuzz_targets ${targets} serial_core.cpp)
  target_link_libraries(fuzz_targets PRIVATE nlohmann_json::nlohmann_json)
  target_compile_options(fuzz_targets PRIVATE -O0)
  set_target_properties(fuzz_targets PROPERTIES UNITY_BUILD OFF)
  return()
endif()

project(hotloop_fuzz CXX)
set(CMAKE_CXX_STANDARD 20)
find_package(FastFloat REQUIRED)
find_package(nlohmann_json REQUIRED)
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
add_compile_options(-O1 -g1 ${sanitizers} -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
add_link_options(${sanitizers})
include_directories(../../src)
link_libraries(FastFloat::fast_float nlohmann_json::nlohmann_json)

set(sources ${CMAKE_CURRENT_SOURCE_DIR}/../../src/hotloop)
file(GLOB table_parts CONFIGURE_DEPENDS RELATIVE ${sources} ${sources}/table/detail/*.cpp)
set(parsers
    core/array.cpp core/error.cpp core/huge_pages.cpp core/progress.cpp core/shape.cpp
    core/box.cpp core/input_file.cpp core/output_file.cpp core/text.cpp
    table/date.cpp table/decoding.cpp table/table.cpp ${table_parts}
    io/json.cpp io/npy.cpp io/npy_header.cpp io/ratings_file.cpp
    io/model_format.cpp io/networks.cpp neat/network.cpp neat/detail/graph.cpp
    io/checkpoint_format.cpp io/neat_config.cpp neat/config.cpp neat/genome.cpp neat/population.cpp
    neat/detail/program.cpp neat/detail/selection.cpp neat/detail/variation.cpp
    io/section_file.cpp slope/section.cpp)
list(TRANSFORM parsers PREPEND ../../src/hotloop/)
add_library(parsers STATIC ${parsers} serial_core.cpp)

foreach(source IN LISTS targets)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} parsers)
endforeach()

# One unit compiles several times faster. The parts that run a compiler are left out.
file(GLOB formula_parts ../../src/hotloop/formula/detail/*.cpp)
list(FILTER formula_parts EXCLUDE REGEX "/(cache|compaction|interrupt|kernel|unit)[.]cpp$")
add_library(formula STATIC ${formula_parts} ../../src/hotloop/formula/parse.cpp ../../src/hotloop/formula/tree.cpp)
set_target_properties(formula PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(formula parsers)
target_link_libraries(formula_fuzz formula)

add_library(weather STATIC)
foreach(part block_shape calendar cf encoding seasons services station_columns station_files station_rows station_table
             temperature_names timeline weather ../crop/units)
  target_sources(weather PRIVATE ${sources}/weather/${part}.cpp)
endforeach()
set_target_properties(weather PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(weather parsers)
target_link_libraries(weather_fuzz weather)
