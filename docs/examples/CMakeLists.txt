set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/examples")

add_executable(example-one-at-a-time one_at_a_time.cpp)
add_executable(example-poll-server poll_server.cpp)
add_executable(example-epoll-proxy epoll_proxy.cpp)

# Built here for the warnings and the linter. tests/unit/demos runs them.
file(GLOB demos CONFIGURE_DEPENDS demos/*.cpp)
foreach(source IN LISTS demos)
  get_filename_component(name "${source}" NAME_WE)
  add_executable(demo-${name} "${source}")
endforeach()

add_executable(example-client client.cpp)
target_link_libraries(example-client PRIVATE ladder::client)

add_executable(example-worker worker.cpp)
target_link_libraries(example-worker PRIVATE ladder::client)

if(TARGET ladder_client_uring)
  add_executable(example-one-ring one_ring.cpp file_server.cpp)
  target_link_libraries(example-one-ring PRIVATE ladder_app ladder_client_uring ladder_http)
endif()

add_subdirectory(chat)
add_subdirectory(key_value)
add_subdirectory(proxy)
add_subdirectory(tagged_reply)
add_subdirectory(work)
if(TARGET ladder_uring)
  add_executable(example-waiting waiting.cpp)
  target_link_libraries(example-waiting PRIVATE ladder_app ladder_uring)
  add_test(NAME unit/example-waiting COMMAND example-waiting)
  set_tests_properties(unit/example-waiting PROPERTIES LABELS unit SKIP_RETURN_CODE 69 TIMEOUT 60)
endif()
