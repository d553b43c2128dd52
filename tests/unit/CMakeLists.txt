# Builds the folder's sources into one test program, unit-NAME, linked with the given libraries.
function(ladder_unit_tests name)
  file(GLOB sources CONFIGURE_DEPENDS "${name}/*.cpp")
  add_executable(unit-${name} ${sources})
  target_link_libraries(unit-${name} PRIVATE GTest::gtest_main ${ARGN})
  set_target_properties(unit-${name} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
  # Optimising test code doubles its build time and gains nothing.
  target_compile_options(unit-${name} PRIVATE -O0)
  add_test(NAME unit/${name} COMMAND unit-${name} --gtest_brief=1)
  set_tests_properties(unit/${name} PROPERTIES LABELS unit TIMEOUT 300)
endfunction()

ladder_unit_tests(http ladder_http)
ladder_unit_tests(broker ladder_broker)
add_subdirectory(broker)
ladder_unit_tests(net ladder_net)
ladder_unit_tests(app ladder_app)
ladder_unit_tests(queue ladder_stage_02)
if(TARGET ladder_uring)
  ladder_unit_tests(uring ladder_uring)
endif()
ladder_unit_tests(client ladder_client ladder_echo_bench ladder_frames)
add_subdirectory(client)
