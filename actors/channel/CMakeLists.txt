find_library(XXHASH_LIBRARY xxhash REQUIRED)

# A program that links the installed library needs CAF's libraries, but not its development files.
file(REAL_PATH "${CAF_IO_LIBRARY}" io_file)
file(REAL_PATH "${CAF_CORE_LIBRARY}" core_file)
add_library(roost_caf_libraries INTERFACE)
target_link_libraries(roost_caf_libraries INTERFACE
  $<BUILD_INTERFACE:CAF::io> "$<INSTALL_INTERFACE:${io_file}>" "$<INSTALL_INTERFACE:${core_file}>")

roost_library(channel USES os supervisor FOLDERS . session loop connection
  LINKS roost_caf_libraries OpenSSL::SSL "${XXHASH_LIBRARY}" Threads::Threads)
target_compile_definitions(roost_channel PRIVATE ROOST_WITH_CAF_IO)
