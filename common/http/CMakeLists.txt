add_library(ladder_http STATIC
  backlog.cpp built_in_page.cpp conditional.cpp date.cpp directory.cpp file_cache.cpp handler.cpp
  head_parser.cpp http_session.cpp media_type.cpp page_cache.cpp range.cpp reply.cpp request_log.cpp
  service.cpp status.cpp target.cpp)
target_link_libraries(ladder_http PUBLIC ladder_net)
