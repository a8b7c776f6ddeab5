hotloop_add_tests(crop SOURCES calendar_test.cpp develop_test.cpp job_test.cpp)
