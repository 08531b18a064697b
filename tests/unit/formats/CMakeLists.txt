find_package(nlohmann_json CONFIG REQUIRED)
roost_test(formats LINKS roost_formats nlohmann_json::nlohmann_json)
