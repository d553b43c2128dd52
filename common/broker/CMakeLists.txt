# The wire format alone, which is all that a client needs.
add_library(ladder_frames STATIC frame.cpp)
target_include_directories(ladder_frames PUBLIC "${PROJECT_SOURCE_DIR}/common")
