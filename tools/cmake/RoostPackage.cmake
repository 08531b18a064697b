# The Debian package: all that `cmake --install` gives, which includes the files for systemd.
install(FILES tools/packaging/roost-scheduler.service tools/packaging/roost-nanny.service
  DESTINATION lib/systemd/system)
install(FILES tools/packaging/sysusers.conf DESTINATION lib/sysusers.d RENAME roost.conf)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "tasks and actors on one machine or many, under memory budgets")
set(CPACK_PACKAGE_DESCRIPTION "The roost command, its dashboard, units for systemd, and the C++ library.")
set(CPACK_PACKAGE_CONTACT "The Roost authors" CACHE STRING "The Debian package's maintainer")
set(CPACK_PACKAGE_DIRECTORY "${PROJECT_BINARY_DIR}")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS libdw1) # It is loaded on demand, so SHLIBDEPS does not see it.
# What a C++ program needs to link the library.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
  "cmake, g++, capnproto, libcapnp-dev, libfmt-dev, libspdlog-dev, libsqlite3-dev, libssl-dev, libxxhash-dev")
include(CPack)
