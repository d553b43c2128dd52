set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bench")

find_package(benchmark QUIET)
if(benchmark_FOUND)
  add_executable(queue-bench queue_bench.cpp)
  target_link_libraries(queue-bench PRIVATE ladder_stage_02 benchmark::benchmark)
else()
  ladder_leave_out(queue-bench "Google Benchmark is missing; install libbenchmark-dev")
endif()
add_subdirectory(broker)

add_subdirectory(http)
add_subdirectory(herd)
add_subdirectory(seek)
