add_executable(work main.cpp)
target_link_libraries(work PRIVATE ladder::stages)
