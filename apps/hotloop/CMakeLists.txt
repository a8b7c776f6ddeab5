# Each <name>_command.cpp registers itself.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
hotloop_add_program(hotloop_command SOURCES ${sources} LINK CLI11::CLI11 nlohmann_json::nlohmann_json xxHash::xxhash
                    OPTIONS -O1 DEFINE HOTLOOP_VERSION="${PROJECT_VERSION}")
set_target_properties(hotloop_command PROPERTIES OUTPUT_NAME hotloop)
install(TARGETS hotloop_command RUNTIME DESTINATION bin)
