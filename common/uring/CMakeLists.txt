add_library(ladder_uring STATIC errors.cpp handler.cpp ring.cpp)
target_link_libraries(ladder_uring PUBLIC ladder_net PkgConfig::liburing)
