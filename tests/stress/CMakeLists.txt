# Loaded into each server that the stress suite starts, and by nothing else.
add_library(stress-shim MODULE EXCLUDE_FROM_ALL shim/board.cpp shim/calls.cpp shim/queues.cpp)
target_include_directories(stress-shim PRIVATE ${liburing_INCLUDE_DIRS})
target_link_libraries(stress-shim PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# Fortified headers define some of the functions that it replaces.
target_compile_options(stress-shim PRIVATE -O0 -U_FORTIFY_SOURCE)

file(GLOB sources CONFIGURE_DEPENDS rig/*.cpp cases/*.cpp)
add_executable(ladder-stress EXCLUDE_FROM_ALL ../conformance/main.cpp ${sources})
target_include_directories(ladder-stress PRIVATE .)
target_link_libraries(ladder-stress PRIVATE conformance-harness)
string(COMPARE NOTEQUAL "${LADDER_SANITIZE}" "" sanitized)
target_compile_definitions(ladder-stress PRIVATE LADDER_SANITIZED=${sanitized})
add_dependencies(ladder-stress stress-shim)
set_target_properties(ladder-stress stress-shim PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
                      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests"
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

# Only `ctest -C stress` sees a test with this configuration.
function(ladder_stress_test name)
  add_test(NAME ${name} CONFIGURATIONS stress COMMAND ladder-stress ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS stress SKIP_RETURN_CODE 77 TIMEOUT 1500)
endfunction()

# Adds a test STAGE/MODE/PROTOCOL-GROUP for each of `modes` and `protocols`. Any more arguments
# are the tests' properties.
function(ladder_stress_group stage modes protocols group filter)
  get_target_property(options ladder-${stage} TEST_OPTIONS)
  foreach(mode IN LISTS modes)
    ladder_read_mode("${mode}")
    foreach(protocol IN LISTS protocols)
      set(name ${stage}/${label}/${protocol}-${group})
      ladder_stress_test(${name} --gtest_brief=1 --gtest_filter=${filter} ${options} ${protocol}
                         $<TARGET_FILE:ladder-${stage}> ${flags})
      if(ARGN)
        set_tests_properties(${name} PROPERTIES ${ARGN})
      endif()
    endforeach()
  endforeach()
endfunction()

# Each ladder_conformance() line puts its stage on this list.
get_property(stages GLOBAL PROPERTY ladder_tested_stages)
foreach(stage IN LISTS stages)
  if(NOT TARGET ladder-${stage})
    ladder_stress_test(${stage}/left-out-of-stress --left-out ${stage})
    continue()
  endif()
  get_target_property(usual ladder-${stage} TEST_MODE)
  get_target_property(modes ladder-${stage} TEST_MODES)
  get_target_property(file_modes ladder-${stage} TEST_FILE_MODES)

  # Two crowds of one stage could use up the machine's threads or AIO slots. They take longest,
  # so they start first.
  ladder_stress_group(${stage} "${usual}" "http;broker" crowd "Crowd.*" RESOURCE_LOCK ${stage}
                      COST 1000)
  # Alone, so that the times that they print mean something.
  ladder_stress_group(${stage} "${usual}" "http;broker" scale "*Scale.*" RUN_SERIAL ON)
  # Alone too. The server's limit on a stop is in real time, and here the stop is seconds of work.
  ladder_stress_group(${stage} "${usual}" broker flood "Broker*AtShutdown.*" RUN_SERIAL ON)
  ladder_stress_group(${stage} "${usual}" "http;broker" abuse
                      "-Crowd.*:*Scale.*:Broker*AtShutdown.*")
  ladder_stress_group(${stage} "${modes}" "http;broker" faults "Faults.*")
  ladder_stress_group(${stage} "${file_modes}" http faults "Faults.*:HttpChanges.*")
endforeach()
