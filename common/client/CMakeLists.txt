# The headers in this folder are the library's interface; those in core/ are private.
add_library(ladder_client STATIC
  client.cpp topics.cpp types.cpp worker.cpp
  core/calls.cpp core/connecting.cpp core/connection.cpp core/frame_reader.cpp core/jobs.cpp
  core/output_queue.cpp)
target_include_directories(ladder_client PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/common>")
target_link_libraries(ladder_client PRIVATE ladder_frames ladder_net)
# gcc 14 warns that the destructor of an empty std::optional may read its value.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  target_compile_options(ladder_client PRIVATE -Wno-maybe-uninitialized)
endif()

if(liburing_FOUND)
  add_library(ladder_client_uring STATIC async_client.cpp async_worker.cpp core/ring_connection.cpp)
  target_link_libraries(ladder_client_uring PUBLIC ladder_client ladder_uring)
endif()
