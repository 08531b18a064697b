# Defines CAF::core and CAF::io, for CAF 0.17 or 1.x. Only 1.x has a CMake package of its own.
find_path(CAF_INCLUDE_DIR caf/all.hpp)
find_library(CAF_CORE_LIBRARY NAMES caf_core caf_core_static NAMES_PER_DIR)
find_library(CAF_IO_LIBRARY NAMES caf_io caf_io_static NAMES_PER_DIR)

set(CAF_IS_SUPPORTED FALSE)
set(caf_advice "Install it with: apt-get install libcaf-dev")
set(caf_lines "")
foreach(header IN ITEMS config.hpp detail/build_config.hpp)
  if(EXISTS "${CAF_INCLUDE_DIR}/caf/${header}")
    file(STRINGS "${CAF_INCLUDE_DIR}/caf/${header}" more_lines REGEX "^#define CAF_VERSION(_STR)? ")
    list(APPEND caf_lines ${more_lines})
  endif()
endforeach()
# CAF 1.1's number is wrong, and 0.17 has no text.
set(caf_version "")
if(caf_lines MATCHES "_STR \"([0-9]+\\.[0-9]+)")
  set(caf_version ${CMAKE_MATCH_1})
elseif(caf_lines MATCHES "VERSION ([0-9]+)[0-9][0-9]")
  set(caf_version 0.${CMAKE_MATCH_1})
endif()
if(caf_version)
  if(caf_version MATCHES "^(0\\.17$|1\\.)")
    set(CAF_IS_SUPPORTED TRUE)
  else()
    set(caf_advice "${CAF_INCLUDE_DIR} has CAF ${caf_version}, and Roost needs 0.17 or 1.x")
  endif()
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(CAF
  REQUIRED_VARS CAF_CORE_LIBRARY CAF_IO_LIBRARY CAF_INCLUDE_DIR CAF_IS_SUPPORTED
  REASON_FAILURE_MESSAGE "${caf_advice}")

if(CAF_FOUND AND NOT TARGET CAF::core)
  if(caf_version VERSION_GREATER_EQUAL 1)
    find_package(CAF CONFIG REQUIRED HINTS "${CAF_INCLUDE_DIR}/..")
    return()
  endif()
  add_library(CAF::core UNKNOWN IMPORTED)
  set_target_properties(CAF::core PROPERTIES
    IMPORTED_LOCATION "${CAF_CORE_LIBRARY}" INTERFACE_INCLUDE_DIRECTORIES "${CAF_INCLUDE_DIR}")
  add_library(CAF::io UNKNOWN IMPORTED)
  set_target_properties(CAF::io PROPERTIES
    IMPORTED_LOCATION "${CAF_IO_LIBRARY}" INTERFACE_LINK_LIBRARIES CAF::core)
endif()
