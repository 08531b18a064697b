# Its own package gives only the shared libraries.
add_library(CapnProto::capnp STATIC IMPORTED)
set_target_properties(CapnProto::capnp PROPERTIES IMPORTED_LOCATION "${toolchain}/lib/libcapnp.a"
  INTERFACE_LINK_LIBRARIES "${toolchain}/lib/libkj.a;Threads::Threads")
add_executable(CapnProto::capnp_tool IMPORTED)
add_executable(CapnProto::capnpc_cpp IMPORTED)
set(CAPNP_EXECUTABLE "${toolchain}/bin/capnp")
set(CAPNPC_CXX_EXECUTABLE "${toolchain}/bin/capnpc-c++")
