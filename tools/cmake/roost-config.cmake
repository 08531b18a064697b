# find_package(roost) defines the targets roost::roost and, for <roost/caf.hpp>, roost::caf. The
# library is static, so a program also links what Roost does, though it sees none of their headers.
include(CMakeFindDependencyMacro)

list(PREPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_LIST_DIR}")
find_package(CAF MODULE QUIET) # Only roost::caf needs it.
list(POP_FRONT CMAKE_MODULE_PATH)

find_dependency(Threads)
set(FOUND_LIBATOMIC TRUE) # Cap'n Proto's own check for it compiles only as C.
find_dependency(CapnProto CONFIG)
find_dependency(fmt CONFIG)
find_dependency(spdlog CONFIG)
find_dependency(OpenSSL)
find_dependency(SQLite3)

include("${CMAKE_CURRENT_LIST_DIR}/roost-targets.cmake")
