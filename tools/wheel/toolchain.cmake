# Builds with the conda-forge toolchain that tools/wheel/portable.sh fetches, for glibc 2.28. C++
# libraries are linked statically, since an old system's libstdc++ could not load them.
cmake_path(SET portable NORMALIZE "${CMAKE_CURRENT_LIST_DIR}/../../build/portable")
set(toolchain "${portable}/toolchain")

set(CMAKE_C_COMPILER "${toolchain}/bin/x86_64-conda-linux-gnu-gcc")
set(CMAKE_CXX_COMPILER "${toolchain}/bin/x86_64-conda-linux-gnu-g++")
set(CMAKE_CXX_FLAGS_INIT "-isystem ${toolchain}/include")
foreach(kind IN ITEMS EXE MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-static-libstdc++ -static-libgcc")
endforeach()

set(CMAKE_PREFIX_PATH "${portable}/libraries" "${toolchain}")
set(CMAKE_FIND_USE_CMAKE_SYSTEM_PATH OFF)
set(ENV{PKG_CONFIG_LIBDIR} "${portable}/libraries/lib/pkgconfig:${CMAKE_CURRENT_LIST_DIR}/packages")
foreach(package IN ITEMS CapnProto fmt spdlog)
  set(${package}_DIR "${CMAKE_CURRENT_LIST_DIR}/packages" CACHE PATH "")
endforeach()
set(XXHASH_LIBRARY "${toolchain}/lib/libxxhash.a" CACHE FILEPATH "")
set(CHART_JS "${portable}/sources/chart.js/dist/chart.min.js" CACHE FILEPATH "")
