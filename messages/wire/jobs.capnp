@0xba3c51b69274bdb3;
# What workers and clients ask the scheduler about detached jobs: the bytes of Event and Reply in
# protocol.capnp. Asking twice does no harm, since a reply can be lost when the scheduler restarts.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("roost::wire::schema");
using Common = import "/messages/wire/common.capnp";
using Id = Common.Id;
using Failure = Common.Failure;

# From a worker, in an Event that names its task and attempt. Request 0 gets no reply.

struct WriteOutput {
  isStderr @0 :Bool;
  offset @1 :UInt64;
  bytes @2 :Data;
}

struct EndOutput { keep @0 :Bool; } # Not kept if the task's outcome holds all of it.

# From a client, in an Event that names no task.

struct ReadOutput {
  task @0 :Id;
  attempt @1 :UInt32;
  rank @2 :UInt32; # In a gang.
  isStderr @3 :Bool;
  offset @4 :UInt64;
}

struct ListJobs {}

struct JobRequest $Common.root {
  union {
    unknown @0 :Void;
    write @1 :WriteOutput;
    end @2 :EndOutput;
    read @3 :ReadOutput;
    list @4 :ListJobs;
  }
}

struct JobReply $Common.root {
  error @0 :Failure; # Why the output stops short.
  bytes @1 :Data;
  hasMore @2 :Bool;  # Further bytes follow these.
  jobs @3 :List(Id);
}
