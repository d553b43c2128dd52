# Loaded into a server by `./ladder trace` and `./ladder watch`, and by nothing else.
add_library(ring-notes MODULE ring_notes.cpp)
target_include_directories(ring-notes SYSTEM PRIVATE ${liburing_INCLUDE_DIRS})
target_link_libraries(ring-notes PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(ring-notes PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
