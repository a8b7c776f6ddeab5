cmake_minimum_required(VERSION 3.22)
project(consumer CXX)

find_package(hotloop REQUIRED)
add_executable(consumer ../../../apps/examples/own_functor.cpp)
target_link_libraries(consumer PRIVATE hotloop::hotloop)
