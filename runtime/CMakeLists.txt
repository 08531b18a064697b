find_path(NLOHMANN_JSON_DIRECTORY nlohmann/json.hpp REQUIRED)

roost_library(runtime USES nanny scheduler study federation
  FOLDERS tasks executors config hosting api jobs studies federation python LINKS OpenSSL::Crypto)
add_library(roost::roost ALIAS roost_runtime)
target_include_directories(roost_runtime SYSTEM PRIVATE "${NLOHMANN_JSON_DIRECTORY}")

# For programs that include <roost/caf.hpp>.
add_library(roost_caf INTERFACE)
add_library(roost::caf ALIAS roost_caf)
target_link_libraries(roost_caf INTERFACE roost_runtime CAF::core)
