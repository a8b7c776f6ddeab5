hotloop_add_tests(io
  SOURCES array_file_test.cpp json_svg_test.cpp output_file_test.cpp ratings_file_test.cpp
          table_fast_paths_test.cpp table_test.cpp
  LINK nlohmann_json::nlohmann_json)
