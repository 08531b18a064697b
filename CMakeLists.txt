cmake_minimum_required(VERSION 3.22)
include(tools/cmake/RoostPipCompiler.cmake)
project(roost VERSION 0.1.0 LANGUAGES CXX)

option(ROOST_BUILD_TESTS "Build the tests" OFF)
option(ROOST_BUILD_EXAMPLES "Build the examples and the benchmark driver" ON)
option(ROOST_BUILD_PYTHON "Build the Python package" OFF)
option(ROOST_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The type of build" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_OPTIMIZE_DEPENDENCIES ON)
# Most of a source's compile time goes to its headers, so several sources are compiled as one. The
# names that a source keeps to itself must therefore differ from those of its target's other sources.
set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile several sources as one")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 10 CACHE STRING "How many")
list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/tools/cmake")

include(GNUInstallDirs)
include(RoostCcache)
include(RoostRequirements)
include(RoostTargets)

find_package(Threads REQUIRED)
find_package(CAF REQUIRED)
set(FOUND_LIBATOMIC TRUE) # Cap'n Proto's own check for it compiles only as C.
find_package(CapnProto CONFIG REQUIRED)
if(EXISTS "${CAPNP_EXECUTABLE}") # Debian's package gives these two targets the wrong folder.
  set_target_properties(CapnProto::capnp_tool PROPERTIES IMPORTED_LOCATION "${CAPNP_EXECUTABLE}")
  set_target_properties(CapnProto::capnpc_cpp PROPERTIES IMPORTED_LOCATION "${CAPNPC_CXX_EXECUTABLE}")
endif()
find_package(fmt CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(OpenSSL 3 REQUIRED)

add_subdirectory(messages/values)
add_subdirectory(messages/wire)
add_subdirectory(actors)
add_subdirectory(runtime)
add_subdirectory(apps)
if(NOT SKBUILD)
  include(RoostInstall)
  include(RoostPackage)
endif()
if(ROOST_BUILD_PYTHON)
  add_subdirectory(runtime/python)
endif()

if(ROOST_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
