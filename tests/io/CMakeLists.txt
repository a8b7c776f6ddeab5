hotloop_add_tests(io SOURCES array_file_test.cpp json_test.cpp ratings_file_test.cpp LINK nlohmann_json::nlohmann_json)
