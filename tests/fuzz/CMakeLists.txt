# fuzzer(NAME [SOURCES files...] [LINKS libraries...])
# NAME.cpp with the parsers that it feeds, by their paths from the project's root. Only the preset
# `fuzz` builds them; elsewhere they are here for the linter.
function(fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINKS")
  if(ROOST_BUILD_FUZZERS)
    list(TRANSFORM arg_SOURCES PREPEND "${PROJECT_SOURCE_DIR}/")
    add_executable(fuzz_${name} ${name}.cpp ${arg_SOURCES})
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${name} OBJECT EXCLUDE_FROM_ALL ${name}.cpp)
  endif()
  target_link_libraries(fuzz_${name} PRIVATE fuzz_harness ${arg_LINKS})
  roost_warnings(fuzz_${name})
endfunction()

add_library(fuzz_harness STATIC EXCLUDE_FROM_ALL harness.cpp)
target_link_libraries(fuzz_harness PUBLIC roost_values fmt::fmt)
target_compile_definitions(fuzz_harness PRIVATE ROOT="${PROJECT_SOURCE_DIR}")

fuzzer(units)
fuzzer(values)
fuzzer(errors)
fuzzer(messages LINKS roost_wire)
fuzzer(frames LINKS roost_wire "${XXHASH_LIBRARY}" SOURCES actors/channel/conversations.cpp
  actors/channel/session/session.cpp
  actors/channel/session/lane.cpp actors/channel/session/greeting.cpp actors/channel/session/reasons.cpp)
set(cli apps/roost)
fuzzer(lines SOURCES ${cli}/input/line_splitter.cpp actors/formats/unicode.cpp)
fuzzer(tables LINKS roost_cli_input)
fuzzer(flags LINKS roost_cli_input)
fuzzer(toml LINKS roost_cli_input)
fuzzer(stacks LINKS roost_os SOURCES actors/stacks/python_stack.cpp)
fuzzer(reports LINKS roost_formats SOURCES actors/study/json.cpp)
fuzzer(resume LINKS roost_cli_input)
fuzzer(study_files LINKS roost_cli_input SOURCES ${cli}/commands/work/study_file.cpp
  runtime/studies/command_check.cpp)
fuzzer(host_files LINKS roost_os)
file(GLOB backends RELATIVE "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/actors/pool/backends/*.cpp")
fuzzer(batch_output LINKS roost_os SOURCES ${backends})
fuzzer(pool_files LINKS roost_os roost_formats SOURCES ${backends} actors/pool/launch/batch_script.cpp
  runtime/config/cluster_config.cpp runtime/config/pool_checks.cpp runtime/config/pool_flags.cpp
  runtime/config/pool_wrapper.cpp)
fuzzer(safetensors LINKS roost_os "${XXHASH_LIBRARY}" SOURCES actors/federation/storage/safetensors.cpp
  actors/federation/storage/disk.cpp actors/federation/tensors.cpp actors/federation/numbers.cpp)
target_include_directories(fuzz_safetensors PRIVATE "${PROJECT_SOURCE_DIR}/actors/federation/include")
set(fl actors/federation)
fuzzer(federation LINKS roost_os roost_wire OpenSSL::Crypto "${XXHASH_LIBRARY}" SOURCES
  actors/channel/connection/proxy_tunnel.cpp ${fl}/conversions.cpp ${fl}/differences.cpp
  ${fl}/numbers.cpp ${fl}/setting_json.cpp ${fl}/tensors.cpp ${fl}/storage/disk.cpp
  ${fl}/records/documents.cpp ${fl}/privacy/clipping.cpp ${fl}/privacy/primitives.cpp
  ${fl}/privacy/secure_link.cpp ${fl}/privacy/secure_node.cpp ${fl}/privacy/secure_sum.cpp)
target_include_directories(fuzz_federation PRIVATE "${PROJECT_SOURCE_DIR}/${fl}/include")
fuzzer(node_access LINKS roost_os roost_wire OpenSSL::SSL "${XXHASH_LIBRARY}" SOURCES
  actors/channel/connection/key_pair.cpp ${fl}/access/node_route.cpp ${fl}/conversions.cpp
  ${fl}/numbers.cpp ${fl}/setting_json.cpp ${fl}/tensors.cpp ${fl}/storage/disk.cpp
  ${fl}/records/documents.cpp ${fl}/records/key_files.cpp ${fl}/records/keys.cpp
  ${fl}/records/link_folder.cpp ${fl}/storage/audit_log.cpp ${fl}/storage/deltas.cpp
  ${fl}/storage/safetensors.cpp ${fl}/checks.cpp)
target_include_directories(fuzz_node_access PRIVATE "${PROJECT_SOURCE_DIR}/${fl}/include")
fuzzer(journal LINKS roost_wire "${XXHASH_LIBRARY}" SOURCES actors/journal/format.cpp
  actors/journal/migration.cpp)
foreach(name study_files pool_files)
  target_include_directories(fuzz_${name} PRIVATE "${PROJECT_SOURCE_DIR}/runtime/include")
endforeach()
