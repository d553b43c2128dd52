find_package(Python3 3.10 QUIET COMPONENTS Interpreter)
if(NOT Python3_FOUND)
  ladder_leave_out(seek-programs-test "Python 3.10 or later is missing; install python3")
  return()
endif()

add_test(NAME experiments/seek
         COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/check_programs.py"
                 $<TARGET_FILE:example-tagged-reply> $<TARGET_FILE:ladder-03-epoll>
                 $<TARGET_FILE:seek-bench>)
set_tests_properties(experiments/seek PROPERTIES LABELS unit TIMEOUT 300)
