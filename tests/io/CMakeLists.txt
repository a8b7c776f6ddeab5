hotloop_add_tests(io
  SOURCES table_test.cpp
  LINK nlohmann_json::nlohmann_json)
