file(GLOB sources CONFIGURE_DEPENDS *.cpp)
hotloop_add_tests(slope SOURCES ${sources})
