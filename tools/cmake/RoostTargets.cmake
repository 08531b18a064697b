# The few shapes of target that the project is made of.
include(RoostLayers)

function(roost_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow
    # GCC takes the sources of a unity build for headers.
    $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>
    $<$<BOOL:${ROOST_WARNINGS_AS_ERRORS}>:-Werror>)
endfunction()

# roost_library(NAME [USES layers...] [FOLDERS folders...] [LINKS libraries...])
# The static library roost_NAME, from the sources in the current folder. USES names the layers that
# it may include. FOLDERS lists its subfolders, and itself as `.`, each of which may include only
# those before it. LINKS are other projects' libraries, which stay out of its headers.
function(roost_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;FOLDERS;LINKS")
  if(NOT arg_FOLDERS)
    set(arg_FOLDERS .)
  endif()
  list(TRANSFORM arg_FOLDERS APPEND /*.cpp OUTPUT_VARIABLE patterns)
  list(TRANSFORM patterns REPLACE "^\\./" "")
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  add_library(roost_${name} STATIC ${sources})
  roost_layer(${name} "${arg_USES}" "${arg_FOLDERS}")
  list(TRANSFORM arg_USES PREPEND roost_)
  target_compile_features(roost_${name} PUBLIC cxx_std_20)
  target_include_directories(roost_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_include_directories(roost_${name} SYSTEM PUBLIC $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}>)
  if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/include")
    target_include_directories(roost_${name} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  endif()
  target_link_libraries(roost_${name} PUBLIC ${arg_USES} PRIVATE ${arg_LINKS})
  # Position-independent code would otherwise inline no function that another file can see.
  target_compile_options(roost_${name} PRIVATE -fno-semantic-interposition -fno-plt)
  # For the libraries that every task passes through. A unity build exceeds GCC's limit for
  # inlining, and copying a small struct as a vector stalls if it has just been written in parts.
  if(name MATCHES "^(values|wire|channel|client|worker|nanny|scheduler)$")
    target_compile_options(roost_${name} PRIVATE
      $<$<CXX_COMPILER_ID:GNU>:--param=inline-unit-growth=200 --param=early-inlining-insns=30>
      -fno-tree-slp-vectorize)
  endif()
  roost_warnings(roost_${name})
endfunction()

# roost_schemas(TARGET files...)
# Compiles Cap'n Proto schemas of the current folder into TARGET. They import one another, and are
# included, by their path from the project's root: "messages/wire/value.capnp.h".
function(roost_schemas target)
  file(GLOB_RECURSE all_schemas CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/messages/*.capnp")
  foreach(schema IN LISTS ARGN)
    set(stem "${CMAKE_CURRENT_BINARY_DIR}/${schema}")
    add_custom_command(OUTPUT "${stem}.h" "${stem}.c++"
      COMMAND CapnProto::capnp_tool compile
        "-o$<TARGET_FILE:CapnProto::capnpc_cpp>:${PROJECT_BINARY_DIR}"
        --src-prefix "${PROJECT_SOURCE_DIR}" -I "${PROJECT_SOURCE_DIR}"
        "${CMAKE_CURRENT_SOURCE_DIR}/${schema}"
      DEPENDS ${all_schemas} VERBATIM)
    target_sources(${target} PRIVATE "${stem}.h" "${stem}.c++")
  endforeach()
endfunction()
