roost_library(values LINKS CapnProto::capnp fmt::fmt)
roost_schemas(roost_values error.capnp value.capnp)
