cmake_minimum_required(VERSION 3.22)
project(Outside LANGUAGES CXX)

if(LADDER_URL)
  include(FetchContent)
  FetchContent_Declare(ladder GIT_REPOSITORY "${LADDER_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(ladder)
else()
  find_package(ladder 0.1 REQUIRED)
endif()

add_executable(call call.cpp)
target_link_libraries(call PRIVATE ladder::client)

if(TARGET ladder::sync)
  add_executable(channel channel.cpp)
  target_link_libraries(channel PRIVATE ladder::sync)
endif()

if(TARGET ladder::client_uring)
  add_executable(call-on-ring call_on_ring.cpp)
  target_link_libraries(call-on-ring PRIVATE ladder::client_uring)
endif()
