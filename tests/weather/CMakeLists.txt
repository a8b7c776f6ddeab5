hotloop_add_tests(weather SOURCES calendar_test.cpp crop_job_test.cpp)
