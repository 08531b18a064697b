find_path(NLOHMANN_JSON_DIRECTORY nlohmann/json.hpp REQUIRED)

roost_library(runtime USES nanny scheduler LINKS OpenSSL::Crypto)
add_library(roost::roost ALIAS roost_runtime)
target_include_directories(roost_runtime SYSTEM PRIVATE "${NLOHMANN_JSON_DIRECTORY}")
