find_package(PkgConfig REQUIRED)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
find_file(CHART_JS chart.min.js REQUIRED PATHS /usr/share/javascript/chart.js
  DOC "Chart.js 3, which the dashboard embeds")

# Only the program roost-dashboard links this, so no other process loads these libraries.
roost_library(dashboard USES channel federation
  LINKS PkgConfig::httplib PkgConfig::prometheus OpenSSL::Crypto)
target_include_directories(roost_dashboard SYSTEM PRIVATE "${NLOHMANN_JSON_DIRECTORY}")

file(GLOB page CONFIGURE_DEPENDS page/*)
list(APPEND page "${CHART_JS}")
set(script "${PROJECT_SOURCE_DIR}/tools/cmake/EmbedPage.cmake")
add_custom_command(OUTPUT page.cpp
  COMMAND "${CMAKE_COMMAND}" "-DFILES=${page}" -DOUTPUT=page.cpp -P "${script}"
  DEPENDS ${page} "${script}" VERBATIM)
target_sources(roost_dashboard PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/page.cpp")
