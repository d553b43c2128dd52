# The harness, which tests/stress and tests/seam share.
file(GLOB sources CONFIGURE_DEPENDS harness/*.cpp)
add_library(conformance-harness OBJECT ${sources})
# Of the product, the suite uses only net/fd.hpp.
target_include_directories(conformance-harness PUBLIC . "${PROJECT_SOURCE_DIR}/common")
target_link_libraries(conformance-harness PUBLIC GTest::gtest fmt::fmt Threads::Threads)
if(OpenSSL_FOUND)
  target_link_libraries(conformance-harness PUBLIC OpenSSL::SSL)
  target_compile_definitions(conformance-harness PRIVATE WITH_OPENSSL)
endif()
# Reading GoogleTest's headers takes longer than compiling a file of cases, so files are joined.
# The names of one then shadow those of another.
target_compile_options(conformance-harness PUBLIC -O0 -Wno-shadow)

file(GLOB sources CONFIGURE_DEPENDS cases/*.cpp)
add_executable(ladder-conformance main.cpp ${sources})
target_link_libraries(ladder-conformance PRIVATE conformance-harness)
set_target_properties(conformance-harness ladder-conformance PROPERTIES
                      UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

if(TARGET test-certificates)
  add_dependencies(ladder-conformance test-certificates)
endif()

add_executable(without-io-uring without_io_uring.cpp)
set_target_properties(ladder-conformance without-io-uring PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

# Each group is a protocol and a GoogleTest filter. Together they hold every test.
set(group_http http "-*Timeouts*:*Shutdown*")
set(group_http-timeouts http "*Timeouts*")
set(group_http-shutdown http "*Shutdown*")
set(group_broker broker "-*Timeouts*:*Shutdown*")
set(group_broker-timeouts broker "*Timeouts*")
set(group_broker-shutdown broker "*Shutdown*")

function(ladder_conformance_test name)
  add_test(NAME ${name} COMMAND ladder-conformance ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS conformance SKIP_RETURN_CODE 77 TIMEOUT 600)
endfunction()

# Sets `flags` to the mode's flags, and `label` to its part of a test's name.
function(ladder_read_mode mode)
  separate_arguments(flags UNIX_COMMAND "${mode}")
  list(REMOVE_ITEM flags default)
  string(REPLACE " --" "," label "${mode}")
  string(REPLACE "--" "" label "${label}")
  string(REPLACE " " "=" label "${label}")
  set(flags "${flags}" PARENT_SCOPE)
  set(label "${label}" PARENT_SCOPE)
endfunction()

# Adds a test STAGE/MODE/GROUP for each of `modes` and `groups`.
function(ladder_conformance_matrix stage options modes groups)
  foreach(mode IN LISTS modes)
    ladder_read_mode("${mode}")
    foreach(group IN LISTS groups)
      list(GET group_${group} 0 protocol)
      list(GET group_${group} 1 filter)
      ladder_conformance_test(${stage}/${label}/${group} --gtest_brief=1 --gtest_filter=${filter}
                              ${options} ${protocol} $<TARGET_FILE:ladder-${stage}> ${flags})
    endforeach()
  endforeach()
endfunction()

# Adds the tests STAGE/tls/GROUP, in one mode. Only `ctest -C tls` sees them all. The usual run has
# one group for each stage, and between them the stages have every group.
function(ladder_conformance_over_tls stage options mode groups)
  ladder_read_mode("${mode}")
  string(SUBSTRING ${stage} 1 1 number)
  math(EXPR index "${number} % 6")
  list(GET groups ${index} sampled)
  foreach(group IN LISTS groups)
    list(GET group_${group} 0 protocol)
    list(GET group_${group} 1 filter)
    set(only CONFIGURATIONS tls)
    if(group STREQUAL sampled)
      set(only "")
    endif()
    add_test(NAME ${stage}/tls/${group} ${only} COMMAND ladder-conformance --gtest_brief=1
             --gtest_filter=${filter} ${options} ${protocol} $<TARGET_FILE:ladder-${stage}> ${flags}
             --tls-cert ${certificates}/server.pem --tls-key ${certificates}/server.key)
    set_tests_properties(${stage}/tls/${group} PROPERTIES LABELS "conformance;tls"
                         SKIP_RETURN_CODE 77 TIMEOUT 600)
  endforeach()
endfunction()

# Runs the suite against ladder-STAGE, which waits by MECHANISM, with one thread and with four.
#   EXCUSES     what it need not do; README.md lists the names
#   MODES       flags that change how work reaches a thread; tried with four, for both protocols
#   FILE_MODES  flags that change how file bytes reach the socket; tried for HTTP
function(ladder_conformance stage mechanism)
  cmake_parse_arguments(PARSE_ARGV 2 the "" "" "EXCUSES;MODES;FILE_MODES")
  set_property(GLOBAL APPEND PROPERTY ladder_tested_stages ${stage})  # for tests/stress
  if(NOT TARGET ladder-${stage})
    ladder_conformance_test(${stage}/left-out --left-out ${stage})
    return()
  endif()

  set(options --mechanism ${mechanism})
  foreach(excuse IN LISTS the_EXCUSES)
    list(APPEND options --excuse ${excuse})
  endforeach()
  set(threads "--threads 1" "--threads 4")
  if("threads" IN_LIST the_EXCUSES)
    set(threads default)
  endif()
  list(TRANSFORM the_MODES PREPEND "--threads 4 ")
  list(TRANSFORM the_FILE_MODES PREPEND "--threads 4 ")
  list(GET threads -1 usual)
  set_target_properties(ladder-${stage} PROPERTIES TEST_OPTIONS "${options}" TEST_MODE "${usual}"
                        TEST_MODES "${the_MODES}" TEST_FILE_MODES "${the_FILE_MODES}")

  set(http http http-timeouts http-shutdown)
  set(broker broker broker-timeouts broker-shutdown)
  ladder_conformance_matrix(${stage} "${options}" "${threads}" "${http};${broker}")
  ladder_conformance_matrix(${stage} "${options}" "${the_MODES}" "http;http-shutdown;broker")
  ladder_conformance_matrix(${stage} "${options}" "${the_FILE_MODES}" "${http}")
  if(TARGET test-certificates)
    ladder_conformance_over_tls(${stage} "${options}" "${usual}" "${http};${broker}")
  endif()
endfunction()

ladder_conformance(00-qt-baseline qt EXCUSES half-close threads)
ladder_conformance(01-thread-per-connection threads EXCUSES threads fair-accept)
ladder_conformance(02-thread-pool poll EXCUSES long-queue MODES "--queue two-lock" "--queue mutex")
ladder_conformance(03-epoll epoll MODES "--accept shared" "--accept reuseport" FILE_MODES "--file read")
ladder_conformance(04-libaio aio FILE_MODES "--direct")
ladder_conformance(05-io-uring io-uring)
ladder_conformance(06-io-uring-tuned io-uring MODES "--spin 200" FILE_MODES "--cache-size 0")
ladder_conformance(07-coroutines io-uring FILE_MODES "--cache-size 64M")
