# The wire format alone, which is all that a client needs.
add_library(ladder_frames STATIC decoder.cpp frame.cpp)
target_include_directories(ladder_frames PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/common>")

if(NOT LADDER_PROGRAMS)
  return()
endif()

add_library(ladder_broker STATIC
  body.cpp budget.cpp delivery_queue.cpp hub.cpp inbox.cpp outbox.cpp peer_session.cpp router.cpp
  rules.cpp subscriber.cpp timer.cpp topic.cpp topics.cpp)
target_link_libraries(ladder_broker PUBLIC ladder_frames ladder_net ladder_sync)
