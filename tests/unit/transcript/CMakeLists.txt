roost_test(transcript LINKS roost_channel CapnProto::capnpc)
target_compile_definitions(transcript_tests PRIVATE FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
