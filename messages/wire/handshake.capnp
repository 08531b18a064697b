@0xc3f1a9d47be25608;
# How a channel begins and ends. Every version of the protocol must be able to read Hello.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("roost::wire::schema");
using Common = import "/messages/wire/common.capnp";
using Failure = Common.Failure;

struct Hello $Common.root {
  oldestVersion @0 :UInt32;
  newestVersion @1 :UInt32;
  kind @2 :UInt32; # roost::peer_kind
  id @3 :UInt64;
  name @4 :Text;

  # The rest is for TCP, where the dialler speaks first.
  controlReceived @5 :UInt64; # How many bytes of each lane the sender has.
  bulkReceived @6 :UInt64;

  # From the dialler.
  channel @7 :UInt64;    # Its own number for the channel.
  connection @8 :UInt64; # Grows with each greeting, so that a delayed one displaces nothing.
  resumes @9 :Bool;      # It has seen this channel open.
  expected @10 :UInt64;  # The listener that it wants, or 0 for any.

  # From the listener.
  livenessNs @11 :Int64;
  refusal @12 :Failure; # Why it does not take the connection.
}

struct Farewell $Common.root { reason @0 :Failure; }
