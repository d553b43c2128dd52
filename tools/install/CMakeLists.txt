# What other projects see of this one: the ladder:: targets, the installed files and the packages.
include(GNUInstallDirs)
set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/ladder")
add_custom_target(ladder_headers)

# Makes ladder::NAME, which links LIBRARY (by default ladder_NAME) and offers only the given headers.
#
# A name such as "net/error.hpp" could clash with one of the user's, so the user gets copies under
# ladder/ that include each other by that longer name, and common/ stays off the include path.
function(ladder_offer name)
  cmake_parse_arguments(PARSE_ARGV 1 offer "" "PART;LIBRARY" "HEADERS;USES")
  if(NOT offer_LIBRARY)
    set(offer_LIBRARY ladder_${name})
  endif()
  set(target ladder_offered_${name})
  set(copies "")
  foreach(header IN LISTS offer_HEADERS)
    get_filename_component(original "${header}" ABSOLUTE BASE_DIR "${PROJECT_SOURCE_DIR}/common")
    string(REPLACE "../stages/" "" header "${header}")
    set(copy "${PROJECT_BINARY_DIR}/include/ladder/${header}")
    add_custom_command(OUTPUT "${copy}" DEPENDS "${original}" copy_header.cmake VERBATIM
      COMMAND "${CMAKE_COMMAND}" "-DFROM=${original}" "-DTO=${copy}"
              -P "${CMAKE_CURRENT_SOURCE_DIR}/copy_header.cmake")
    list(APPEND copies "${copy}")
    if(LADDER_INSTALL)
      get_filename_component(folder "${CMAKE_INSTALL_INCLUDEDIR}/ladder/${header}" DIRECTORY)
      install(FILES "${copy}" DESTINATION "${folder}" COMPONENT libraries)
    endif()
  endforeach()

  add_library(${target} INTERFACE ${copies})
  add_library(ladder::${name} ALIAS ${target})
  add_dependencies(ladder_headers ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  target_compile_features(${target} INTERFACE cxx_std_20)
  target_include_directories(${target} SYSTEM INTERFACE
    "$<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>")
  target_link_libraries(${target} INTERFACE $<LINK_ONLY:${offer_LIBRARY}> ${offer_USES})
  if(LADDER_INSTALL)
    install(TARGETS ${target} ${offer_LIBRARY} EXPORT ${offer_PART} COMPONENT libraries
            INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
  endif()
endfunction()

# A part is what ladder-config.cmake can load or leave out, by whether its dependency is there.
set(parts base)
ladder_offer(net PART base
  HEADERS net/address.hpp net/clock.hpp net/error.hpp net/fd.hpp net/feed.hpp net/job.hpp
          net/log.hpp net/output.hpp net/session.hpp net/surroundings.hpp)
ladder_offer(client PART base
  HEADERS client/client.hpp client/topics.hpp client/types.hpp client/worker.hpp)
if(TARGET ladder_uring)
  list(APPEND parts uring)
  ladder_offer(uring PART uring USES ladder::net PkgConfig::liburing
    HEADERS uring/completion.hpp uring/handler.hpp uring/loan.hpp uring/ring.hpp)
  ladder_offer(client_uring PART uring USES ladder::client ladder::uring
    HEADERS client/async_client.hpp client/async_worker.hpp)
endif()
if(TARGET ladder_sync)
  list(APPEND parts sync)
  ladder_offer(sync PART sync
    HEADERS sync/channel.hpp sync/entry.hpp sync/hazard.hpp sync/mutex_ring.hpp sync/mwcas.hpp
            sync/mwcas_ring.hpp sync/received.hpp sync/recycled.hpp sync/waiter.hpp)
endif()
if(TARGET ladder_tls)
  list(APPEND parts tls)
  ladder_offer(tls PART tls HEADERS tls/context.hpp)
endif()

get_property(numbers GLOBAL PROPERTY ladder_built_stages)
if(TARGET ladder_program)
  ladder_offer(program PART tls USES ladder::net
    HEADERS app/flags.hpp app/protocol.hpp ../stages/stages.hpp)
  add_library(ladder_stages INTERFACE)
  add_library(ladder::stages ALIAS ladder_stages)
endif()
foreach(number IN LISTS numbers)
  list(APPEND parts stage${number})
  ladder_offer(stage${number} PART stage${number} LIBRARY ladder_stage_${number}
    USES ladder::program)
  target_compile_definitions(ladder_offered_stage${number} INTERFACE LADDER_HAS_STAGE${number})
  target_link_libraries(ladder_stages INTERFACE ladder::stage${number})
endforeach()

if(NOT LADDER_INSTALL)
  return()
endif()

install(TARGETS ladder_frames EXPORT base COMPONENT libraries)
if(TARGET ladder_app)
  install(TARGETS ladder_app EXPORT tls COMPONENT libraries)
endif()
foreach(part IN LISTS parts)
  install(EXPORT ${part} NAMESPACE ladder:: FILE ladder-${part}.cmake
          DESTINATION "${package_folder}" COMPONENT libraries)
endforeach()
include(CMakePackageConfigHelpers)
write_basic_package_version_file(ladder-config-version.cmake COMPATIBILITY AnyNewerVersion)
configure_file(ladder-config.cmake ladder-config.cmake @ONLY)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/ladder-config.cmake"
              "${CMAKE_CURRENT_BINARY_DIR}/ladder-config-version.cmake"
        DESTINATION "${package_folder}" COMPONENT libraries)

file(GLOB stages RELATIVE "${PROJECT_SOURCE_DIR}/stages" "${PROJECT_SOURCE_DIR}/stages/*")
foreach(program IN LISTS stages ITEMS mq)
  if(TARGET ladder-${program})
    install(TARGETS ladder-${program} COMPONENT programs)
  endif()
endforeach()

if(PROJECT_IS_TOP_LEVEL)
  include(debian.cmake)
endif()
