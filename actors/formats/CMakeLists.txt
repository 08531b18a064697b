find_path(TOMLPLUSPLUS_DIRECTORY toml++/toml.h REQUIRED)
find_path(NLOHMANN_JSON_DIRECTORY nlohmann/json.hpp REQUIRED)

roost_library(formats USES wire LINKS OpenSSL::Crypto fmt::fmt)
target_include_directories(roost_formats SYSTEM PRIVATE "${TOMLPLUSPLUS_DIRECTORY}"
  "${NLOHMANN_JSON_DIRECTORY}")
# A file is parsed once, and optimising toml++ takes longer than compiling all the rest.
set_source_files_properties(toml.cpp PROPERTIES COMPILE_OPTIONS -O0)
