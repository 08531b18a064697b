find_package(nlohmann_json CONFIG REQUIRED)
roost_test(cli LINKS roost_os nlohmann_json::nlohmann_json)
add_dependencies(cli_tests roost_cli)
target_compile_definitions(cli_tests PRIVATE ROOST_CLI_FOLDER="$<TARGET_FILE_DIR:roost_cli>")
