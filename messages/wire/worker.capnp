@0xe81a46c3d9f07b25;
# Between a nanny and its worker.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("roost::wire::schema");
using Common = import "/messages/wire/common.capnp";
using Tasks = import "/messages/wire/tasks.capnp";
using Id = Common.Id;
using Failure = Common.Failure;

# Worker to nanny, on the board's ring

struct Done {
  ticket @0 :UInt64;
  outcome @1 :Tasks.Outcome;
  reservation @2 :UInt64; # The request under which a stored value was written.
  durationNs @3 :Int64;
  peakBytes @4 :UInt64;
  endedNs @5 :Int64; # By the host's steady clock.
  retires @6 :Bool;  # The worker is unfit for further tasks, and claims none.
  outputs @7 :List(Tasks.Outcome);
  outputReservations @8 :List(UInt64);
  leftBytes @9 :UInt64;
  wasStopped @10 :Bool; # It ended after it had been told to stop, so its outcome may be unfinished work.
}

struct Reserve {
  request @0 :UInt64;
  size @1 :UInt64;
}

struct Keep {
  # What was written under a reservation is this object; without an id, it is nothing.
  request @0 :UInt64;
  id @1 :Id;
}

struct Pin {
  request @0 :UInt64;
  source @1 :Tasks.Source;
}

struct Unpin { request @0 :UInt64; }

struct StaleImport {
  # The running task imports a module that the template loaded under other values of these variables.
  variables @0 :List(Text);
  waits @1 :Bool; # To be killed, and run again in a worker that does not have the module yet.
}

struct MemoryProfile {
  # The running task records its allocations in a file.
  descriptor @0 :Int32;  # The worker's.
  reader @1 :List(Text); # A command that takes the file as its input; see nanny/workers/post_mortem.hpp.
}

# Nanny to worker

struct Placed {
  # Answers Reserve and Pin.
  request @0 :UInt64;
  location @1 :Tasks.Location;
  error @2 :Failure;
}

struct StopNotice {
  # The task is about to be stopped.
  id @0 :Id;
  graceBegins @1 :Bool; # A command now gets its signal.
}

struct Exit {} # The worker, or its actor, is to end in order. It is killed if that takes too long.
