find_package(nlohmann_json CONFIG REQUIRED)
roost_test(cli LINKS roost_os nlohmann_json::nlohmann_json)
add_dependencies(cli_tests roost_cli)
target_compile_definitions(cli_tests PRIVATE ROOST_CLI_FOLDER="$<TARGET_FILE_DIR:roost_cli>")
set_source_files_properties(detach_test.cpp PROPERTIES
  COMPILE_DEFINITIONS FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}")
