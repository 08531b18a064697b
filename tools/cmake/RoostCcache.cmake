# Hides from ccache the folder that differs from one build to the next, so that they share results:
# the checkout if the build is inside it, and otherwise the build's own folder.
if(SKBUILD AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  find_program(ccache_program ccache NO_CACHE)
  if(ccache_program)
    set(CMAKE_CXX_COMPILER_LAUNCHER ccache)
  endif()
endif()
if(CMAKE_CXX_COMPILER_LAUNCHER STREQUAL "ccache")
  cmake_path(IS_PREFIX PROJECT_SOURCE_DIR "${PROJECT_BINARY_DIR}" build_is_inside)
  if(build_is_inside)
    set(ccache_base "${PROJECT_SOURCE_DIR}")
  else()
    set(ccache_base "${PROJECT_BINARY_DIR}")
  endif()
  # A unity build includes its sources by their full paths, which `__FILE__` would show.
  add_compile_options("-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=")
  set(CMAKE_CXX_COMPILER_LAUNCHER env "CCACHE_BASEDIR=${ccache_base}" CCACHE_NOHASHDIR=1 ccache)
endif()
