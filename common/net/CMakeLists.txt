add_library(ladder_net STATIC
  accept_batch.cpp address.cpp clock.cpp deadlines.cpp error.cpp fake_stage.cpp feed.cpp
  file_piece.cpp heap.cpp host_watch.cpp job.cpp lingering_close.cpp listener.cpp log.cpp
  mailbox.cpp outgoing.cpp output.cpp session.cpp shortcuts.cpp socket.cpp socket_session.cpp
  spare_memory.cpp sweeper.cpp tcp_state.cpp work_pool.cpp)
target_include_directories(ladder_net PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/common>")
target_link_libraries(ladder_net PUBLIC fmt::fmt Threads::Threads)
