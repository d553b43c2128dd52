# What find_package(ladder) reads. A target whose dependency is missing is left out, which is an
# error only if it was asked for as a component.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
if(NOT TARGET fmt::fmt)
  find_dependency(fmt)
endif()
include("${CMAKE_CURRENT_LIST_DIR}/ladder-base.cmake")

if(EXISTS "${CMAKE_CURRENT_LIST_DIR}/ladder-uring.cmake")
  find_package(PkgConfig QUIET)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(liburing QUIET IMPORTED_TARGET liburing>=2.0) # As 2.1 calls itself.
  endif()
  if(TARGET PkgConfig::liburing)
    include("${CMAKE_CURRENT_LIST_DIR}/ladder-uring.cmake")
  endif()
endif()

if(EXISTS "${CMAKE_CURRENT_LIST_DIR}/ladder-sync.cmake" AND NOT TARGET ladder::sync)
  find_library(CK_LIBRARY ck)
  if(CK_LIBRARY)
    include("${CMAKE_CURRENT_LIST_DIR}/ladder-sync.cmake")
    target_link_libraries(ladder::ladder_sync INTERFACE "${CK_LIBRARY}")
  endif()
endif()

# TLS, and what the stages share.
if("@OpenSSL_FOUND@")
  find_package(OpenSSL 3 QUIET)
endif()
if(TARGET OpenSSL::SSL OR NOT "@OpenSSL_FOUND@")
  include("${CMAKE_CURRENT_LIST_DIR}/ladder-tls.cmake")
endif()

# Loads a stage's target if it was built, and adds it to ladder::stages.
macro(_ladder_load_stage name)
  if(EXISTS "${CMAKE_CURRENT_LIST_DIR}/ladder-${name}.cmake" AND NOT TARGET ladder::${name})
    include("${CMAKE_CURRENT_LIST_DIR}/ladder-${name}.cmake")
    target_link_libraries(ladder::stages INTERFACE ladder::${name})
  endif()
endmacro()

if(TARGET ladder::program)
  if(NOT TARGET ladder::stages)
    add_library(ladder::stages INTERFACE IMPORTED)
  endif()
  # To find Qt defines many targets in the user's project, so it is done only on request.
  if(";${ladder_FIND_COMPONENTS};" MATCHES ";(stages|stage00);")
    find_package(Qt6 QUIET COMPONENTS Core Network)
    if(Qt6_FOUND)
      _ladder_load_stage(stage00)
    endif()
  endif()
  _ladder_load_stage(stage01)
  _ladder_load_stage(stage02)
  _ladder_load_stage(stage03)
  find_library(LIBAIO_LIBRARY aio)
  if(LIBAIO_LIBRARY AND EXISTS "${CMAKE_CURRENT_LIST_DIR}/ladder-stage04.cmake")
    _ladder_load_stage(stage04)
    set_property(TARGET ladder::ladder_stage_04 APPEND PROPERTY
                 INTERFACE_LINK_LIBRARIES "${LIBAIO_LIBRARY}")
  endif()
  if(TARGET ladder::uring)
    _ladder_load_stage(stage05)
    _ladder_load_stage(stage06)
    _ladder_load_stage(stage07)
  endif()
endif()

foreach(_ladder_component IN LISTS ladder_FIND_COMPONENTS)
  if(TARGET ladder::${_ladder_component})
    set(ladder_${_ladder_component}_FOUND TRUE)
  elseif(ladder_FIND_REQUIRED_${_ladder_component})
    set(ladder_FOUND FALSE)
    set(ladder_NOT_FOUND_MESSAGE "There is no ladder::${_ladder_component}. The components are \
client and net; uring and client_uring, which need liburing 2.1 and pkg-config; sync, which needs \
libck; tls, which needs OpenSSL 3; and stages, or one such as stage03. Those need OpenSSL, stage00 \
needs Qt 6, stage04 libaio, and the later ones liburing. What they need must be here now, and \
when I/O Ladder is built.")
  endif()
endforeach()
