find_package(rapidcheck CONFIG REQUIRED)
roost_test(values LINKS roost_values CapnProto::capnp rapidcheck)
target_compile_definitions(values_tests PRIVATE FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
