file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
hotloop_add_tests(command SOURCES ${sources} LINK command_support nlohmann_json::nlohmann_json)
