add_subdirectory(net)
add_subdirectory(broker)
