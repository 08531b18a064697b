find_package(CLI11 CONFIG REQUIRED)

add_subdirectory(parts)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(roost_cli ${sources})
set_target_properties(roost_cli PROPERTIES OUTPUT_NAME roost)
target_link_libraries(roost_cli PRIVATE roost::roost roost_cli_parts CLI11::CLI11 fmt::fmt)
roost_warnings(roost_cli)
# Parsing happens once, and optimising CLI11 takes longer than compiling all the rest.
set_source_files_properties(command_line.cpp PROPERTIES
  COMPILE_OPTIONS -O0 COMPILE_DEFINITIONS ROOST_VERSION="${PROJECT_VERSION}")
install(TARGETS roost_cli RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})
