find_package(CLI11 CONFIG REQUIRED)

# These need no cluster.
add_subdirectory(text)
add_subdirectory(output)
add_subdirectory(input)

file(GLOB_RECURSE commands CONFIGURE_DEPENDS commands/*.cpp)
add_executable(roost_cli main.cpp ${commands})
set_target_properties(roost_cli PROPERTIES OUTPUT_NAME roost)
target_link_libraries(roost_cli PRIVATE roost::roost roost_cli_input CLI11::CLI11 fmt::fmt)
roost_warnings(roost_cli)
# Parsing happens once, and optimising CLI11 takes longer than compiling all the rest.
set_source_files_properties(commands/command_line.cpp PROPERTIES
  COMPILE_OPTIONS -O0 COMPILE_DEFINITIONS ROOST_VERSION="${PROJECT_VERSION}")
install(TARGETS roost_cli RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})
