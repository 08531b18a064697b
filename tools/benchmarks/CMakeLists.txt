find_package(nlohmann_json CONFIG REQUIRED)

add_executable(roost_peer EXCLUDE_FROM_ALL roost_peer.cpp floors.cpp loopback_cluster.cpp
  many_hosts.cpp scale.cpp stencil.cpp tls_stream.cpp two_hosts.cpp)
add_dependencies(roost_peer roost_cli)
target_link_libraries(roost_peer PRIVATE roost::roost nlohmann_json::nlohmann_json OpenSSL::SSL)
target_compile_definitions(roost_peer PRIVATE ROOST_PEER_VERSION="${PROJECT_VERSION}"
  ROOST_COMMAND="$<TARGET_FILE:roost_cli>")
set_target_properties(roost_peer PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tools/benchmarks")
roost_warnings(roost_peer)

if(NOT TARGET roost_faults)
  add_subdirectory("${PROJECT_SOURCE_DIR}/tools/fault_proxy" "${PROJECT_BINARY_DIR}/tools/fault_proxy")
endif()
