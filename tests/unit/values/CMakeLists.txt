find_package(rapidcheck CONFIG REQUIRED)
roost_test(values LINKS roost_values CapnProto::capnp rapidcheck)
