# What `cmake --install` gives beside the command: the public headers, the libraries and their CMake
# package. The target roost_product builds exactly what is installed.
include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/roost")

# The runtime, and each library of the project that it links, directly or not.
set(libraries "")
set(pending roost_runtime)
while(pending)
  list(POP_FRONT pending library)
  if(library MATCHES "^roost_" AND NOT library IN_LIST libraries)
    list(APPEND libraries ${library})
    get_property(links TARGET ${library} PROPERTY LINK_LIBRARIES)
    list(APPEND pending ${links})
  endif()
endwhile()

add_custom_target(roost_product)
add_dependencies(roost_product roost_cli ${libraries})

set_target_properties(roost_runtime PROPERTIES EXPORT_NAME roost)
set_target_properties(roost_caf PROPERTIES EXPORT_NAME caf)
install(TARGETS ${libraries} roost_caf EXPORT roost INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY messages/values/include/ actors/channel/include/ actors/federation/include/
  runtime/include/ TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

install(EXPORT roost NAMESPACE roost:: FILE roost-targets.cmake DESTINATION "${package_dir}")
write_basic_package_version_file(roost-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES tools/cmake/roost-config.cmake tools/cmake/FindCAF.cmake
  "${PROJECT_BINARY_DIR}/roost-config-version.cmake" DESTINATION "${package_dir}")
