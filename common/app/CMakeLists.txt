# What any of the project's programs needs.
add_library(ladder_app STATIC command_line.cpp exit_status.cpp quantities.cpp stop_signal.cpp)
target_link_libraries(ladder_app PUBLIC ladder_net PRIVATE "$<BUILD_INTERFACE:CLI11::CLI11>")
target_compile_definitions(ladder_app PRIVATE LADDER_VERSION="${PROJECT_VERSION}")
# CLI11 runs once, and takes three times as long to compile with optimisation.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)

# What the stages' entry points share. It knows no protocol.
add_library(ladder_program STATIC guarded_service.cpp named_stage.cpp program.cpp threads.cpp)
target_link_libraries(ladder_program PUBLIC ladder_app PRIVATE ladder_tls)

if(LADDER_PROGRAMS)
  add_library(ladder_built_in STATIC built_in.cpp)
  target_link_libraries(ladder_built_in PUBLIC ladder_app PRIVATE ladder_http ladder_broker)
endif()
