add_subdirectory(bench)

find_package(GTest)
if(NOT GTest_FOUND)
  ladder_leave_out(tests "GoogleTest is missing; install libgtest-dev")
  return()
endif()

add_subdirectory(unit)
add_subdirectory(conformance)
add_subdirectory(fuzz)
add_subdirectory(stress)
