find_package(Python3 3.10 QUIET COMPONENTS Interpreter)
if(NOT Python3_FOUND)
  ladder_leave_out(herd-program-test "Python 3.10 or later is missing; install python3")
  return()
endif()

add_test(NAME experiments/herd
         COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/check_herd.py"
                 $<TARGET_FILE:herd>)
set_tests_properties(experiments/herd PROPERTIES LABELS unit TIMEOUT 300)
