add_executable(load-generator main.cpp connection.cpp generator.cpp reply_checker.cpp tally.cpp)
target_link_libraries(load-generator PRIVATE ladder_app ladder_net fmt::fmt)
