# Tests of built programs, written for pytest. ctest runs them, so that they meet every build: the
# sanitizers' and the other platforms' too.
function(ladder_program_test name file)
  add_test(NAME ${name} COMMAND sh "${CMAKE_CURRENT_SOURCE_DIR}/pytest.sh" ${file} ${ARGN}
           WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties(${name} PROPERTIES LABELS unit SKIP_RETURN_CODE 77 TIMEOUT 600
                       ENVIRONMENT "LADDER_BUILD=${PROJECT_BINARY_DIR}")
endfunction()

ladder_program_test(examples/echo_client.py test_echo_client.py)
ladder_program_test(examples/epoll-proxy test_epoll_proxy.py)
ladder_program_test(examples/key-value test_key_value.py)
ladder_program_test(examples/work test_work.py)
ladder_program_test(experiments/herd test_herd.py)
ladder_program_test(experiments/seek test_seek.py)
ladder_program_test(unit/example-one-at-a-time test_sketch.py --server=first)
ladder_program_test(unit/example-poll-server test_sketch.py --server=poll)
if(TARGET test-certificates)
  ladder_program_test(unit/tls-programs test_tls.py)
endif()

file(GLOB stages RELATIVE "${PROJECT_SOURCE_DIR}/stages" "${PROJECT_SOURCE_DIR}/stages/*")
foreach(stage IN LISTS stages)
  if(TARGET sketch-${stage})
    ladder_program_test(${stage}/sketch test_sketch.py --server=${stage})
  endif()
  if(TARGET ladder-${stage} AND stage MATCHES "^0[0-7]-")
    ladder_program_test(${stage}/own-protocol test_own_protocol.py --server=${stage})
    ladder_program_test(${stage}/chat-and-proxy test_chat.py test_proxy.py --server=${stage})
  endif()
endforeach()
