# `./ladder fuzz` configures a build in which these are programs. In any other they are only listed,
# for clang-tidy and editors.
function(ladder_fuzz_target name library)
  if(LADDER_SANITIZE MATCHES "fuzzer-no-link")
    add_executable(fuzz-${name} ${ARGN})
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz-${name} OBJECT EXCLUDE_FROM_ALL ${ARGN})
  endif()
  target_link_libraries(fuzz-${name} PRIVATE ${library})
  target_include_directories(fuzz-${name} PRIVATE ../unit)
endfunction()

ladder_fuzz_target(http-head ladder_http http_head.cpp)
ladder_fuzz_target(http-fields ladder_http http_fields.cpp)
ladder_fuzz_target(http-session ladder_http http_session.cpp ../unit/http/conversation.cpp)
ladder_fuzz_target(broker "ladder_broker;GTest::gtest" broker.cpp ../unit/broker/rig.cpp)
