cmake_minimum_required(VERSION 3.22)
project(Proxy LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(ladder 0.1 REQUIRED COMPONENTS stages)
endif()

add_executable(proxy main.cpp)
target_link_libraries(proxy PRIVATE ladder::stages)

add_executable(proxy-test test.cpp)
target_link_libraries(proxy-test PRIVATE ladder::net)
