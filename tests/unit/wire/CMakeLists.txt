roost_test(wire LINKS roost_wire CapnProto::capnpc)
target_compile_definitions(wire_tests PRIVATE FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
