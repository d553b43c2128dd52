cmake_minimum_required(VERSION 3.22)
project(Chat LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(ladder 0.1 REQUIRED COMPONENTS stages)
endif()

add_executable(chat main.cpp)
target_link_libraries(chat PRIVATE ladder::stages)
