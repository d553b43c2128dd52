# A reader's own protocols, built on the public headers alone, and run on every stage.
add_executable(seam-probe probe.cpp)
target_link_libraries(seam-probe PRIVATE ladder::stages)
set_target_properties(seam-probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

add_test(NAME unit/key-value COMMAND key-value-test)
set_tests_properties(unit/key-value PROPERTIES LABELS unit TIMEOUT 300)
