find_path(XENIUM_INCLUDE_DIR xenium/reclamation/hazard_pointer.hpp)
if(NOT XENIUM_INCLUDE_DIR AND NOT LADDER_PROGRAMS)
  ladder_leave_out(sync "the xenium headers are missing; install libxenium-dev")
  return()
elseif(NOT XENIUM_INCLUDE_DIR)
  message(FATAL_ERROR "The broker's topics need the xenium headers: install libxenium-dev, or get "
                      "https://github.com/mpoeter/xenium and pass -DXENIUM_INCLUDE_DIR=FOLDER.")
endif()

add_library(ladder_sync STATIC mwcas.cpp waiter.cpp)
target_include_directories(ladder_sync PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/common>")
target_include_directories(ladder_sync SYSTEM PUBLIC "$<BUILD_INTERFACE:${XENIUM_INCLUDE_DIR}>")
target_link_libraries(ladder_sync PUBLIC Threads::Threads)
