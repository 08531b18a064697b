if(NOT TARGET roost_faults)
  add_subdirectory("${PROJECT_SOURCE_DIR}/tools/fault_proxy" "${PROJECT_BINARY_DIR}/tools/fault_proxy")
endif()
find_package(OpenSSL 3 REQUIRED)

roost_test(channel LINKS roost_channel roost_faults OpenSSL::SSL)
