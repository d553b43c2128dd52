# The contract in common/net/session.hpp, on every stage. The server is built on the public headers
# alone, as a reader's own protocol is.
add_executable(odd-sessions odd_server.cpp)
target_link_libraries(odd-sessions PRIVATE ladder::stages)

add_executable(ladder-seam main.cpp cases.cpp surroundings_cases.cpp)
target_link_libraries(ladder-seam PRIVATE conformance-harness)
add_dependencies(ladder-seam odd-sessions)
set_target_properties(odd-sessions ladder-seam PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

function(ladder_seam_test name stage)
  add_test(NAME ${name} COMMAND ladder-seam --gtest_brief=1 $<TARGET_FILE:odd-sessions> ${stage} ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS conformance SKIP_RETURN_CODE 77 TIMEOUT 600)
endfunction()

# The server has only the stages that this header names.
set(header "${PROJECT_SOURCE_DIR}/stages/stages.hpp")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${header}")
file(READ "${header}" offered)
get_property(stages GLOBAL PROPERTY ladder_tested_stages)
foreach(stage IN LISTS stages)
  if(TARGET ladder-${stage} AND offered MATCHES "\"${stage}\"")
    ladder_seam_test(${stage}/seam ${stage})
  endif()
endforeach()

# The book's own protocols, which are tested without a socket.
add_test(NAME unit/key-value COMMAND key-value-test)
add_test(NAME unit/proxy COMMAND proxy-test)
set_tests_properties(unit/key-value unit/proxy PROPERTIES LABELS unit TIMEOUT 300)

# To the Session inside it, TLS is one more stage.
if(TARGET test-certificates)
  add_dependencies(ladder-seam test-certificates)
  ladder_seam_test(03-epoll/tls/seam 03-epoll ${certificates}/server.pem ${certificates}/server.key)
endif()
