add_test(NAME install COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DWORK=${CMAKE_CURRENT_BINARY_DIR}/work
         -DCOMPILER=${CMAKE_CXX_COMPILER} -DGENERATOR=${CMAKE_GENERATOR} -P ${CMAKE_CURRENT_SOURCE_DIR}/check.cmake)
# An outside program would have to be built with the sanitizers too.
if(HOTLOOP_SANITIZE)
  set_tests_properties(install PROPERTIES DISABLED ON)
endif()
