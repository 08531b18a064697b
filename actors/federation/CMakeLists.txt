find_library(XXHASH_LIBRARY xxhash REQUIRED)
find_path(NLOHMANN_JSON_DIRECTORY nlohmann/json.hpp REQUIRED)

roost_library(federation USES channel formats
  FOLDERS . storage strategies privacy records access rounds link node
  LINKS OpenSSL::Crypto "${XXHASH_LIBRARY}")
target_include_directories(roost_federation SYSTEM PRIVATE "${NLOHMANN_JSON_DIRECTORY}")
# Vectorised, and without fused multiply-adds, which would make a model depend on the processor.
set_source_files_properties(numbers.cpp differences.cpp storage/deltas.cpp strategies/averages.cpp
  strategies/strategies.cpp PROPERTIES
  COMPILE_OPTIONS "-O3;-ffp-contract=off;-fno-math-errno;-fno-trapping-math")
