find_package(nlohmann_json CONFIG REQUIRED)
roost_test(cli_parts LINKS roost_cli_input nlohmann_json::nlohmann_json)
