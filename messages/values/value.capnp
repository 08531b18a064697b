@0xe93b5d6c81f2a407;
# An encoded value is one message whose root is a Value, in the standard framing. Its large buffers
# follow, from the next multiple of 64 bytes.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("roost::schema");

struct Value {
  union {
    null @0 :Void;
    boolean @1 :Bool;
    integer @2 :Int64;
    unsignedInteger @3 :UInt64;
    floating @4 :Float64;

    text @5 :Data;
    largeText @6 :Extent;
    bytes @7 :Data;
    largeBytes @8 :Extent;
    opaque @9 :Data;
    largeOpaque @10 :Extent;

    list @11 :List(Value);
    tuple @12 :List(Value);
    map @13 :List(Value);
    # Keys and values, in turn.
    record @14 :List(Value);
    # Names, which are texts, and values, in turn.
    tensor @15 :Tensor;

    reference @16 :ObjectId;
    # A handle to an object.
    input @17 :ObjectId;
    # That object's value belongs here.
  }
}

struct Extent {
  # A large buffer. The offset counts from the first one, and is a multiple of 64.
  offset @0 :UInt64;
  size @1 :UInt64;
}

struct Tensor {
  # Little-endian elements in row-major order.
  dtype @0 :UInt16;
  # The number of a roost::dtype.
  shape @1 :List(UInt64);
  union {
    elements @2 :Data;
    largeElements @3 :Extent;
  }
}

struct ObjectId {
  origin @0 :UInt64;
  number @1 :UInt64;
}
