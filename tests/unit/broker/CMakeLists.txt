find_package(Python3 3.10 QUIET COMPONENTS Interpreter)
if(NOT Python3_FOUND)
  ladder_leave_out(echo-client-test "Python 3.10 or later is missing; install python3")
  return()
endif()

add_test(NAME examples/echo_client.py
         COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/check_echo_client.py"
                 "${PROJECT_SOURCE_DIR}/docs/examples/echo_client.py"
                 $<TARGET_FILE:ladder-03-epoll>)
set_tests_properties(examples/echo_client.py PROPERTIES LABELS unit TIMEOUT 300)
