@0xb7d3058e6f1a92c4;
# Between the scheduler and a nanny.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("roost::wire::schema");
using Common = import "/messages/wire/common.capnp";
using Tasks = import "/messages/wire/tasks.capnp";
using Waits = import "/messages/wire/waits.capnp";
using Id = Common.Id;
using Failure = Common.Failure;

# Scheduler to nanny

struct Lease {
  # Resources of one host, on which tasks run one after another. It lasts while it has tasks.
  id @0 :UInt64;
  slot @1 :UInt32;
  cpus @2 :UInt32;
  gpus @3 :List(Text);
  memory @4 :UInt64; # Reserved when it was granted; 0 if its tasks have the default budget.
  tenant @5 :UInt64; # The client whose work this is.
  environment @6 :Tasks.Environment;
  fresh @7 :Bool;           # It needs a worker that has run nothing yet.
  actor @8 :Id;             # The actor of which its task is an incarnation.
  interface @9 :Text; # If its task is a gang's member: the address at which the others reach it.
  gangGpus @10 :List(Text); # And the GPUs of that gang's members on this host, in rank order.
  gpuMemory @11 :UInt64;    # If not 0, its budget on each of its GPUs.
  sharesGpu @12 :Bool;
}

struct Assignment {
  id @0 :Id;
  attempt @1 :UInt32;
  arguments @2 :Data;
  inputs @3 :List(Tasks.Input);
  ticket @4 :UInt64;                   # On the way to the worker: what it claims on the board.
  packed @5 :List(Tasks.PackedInputs); # At most one, with further inputs.
  budgetBytes @6 :UInt64;              # 0 for the default, which the nanny fills in for the worker.
  timeLimitNs @7 :Int64;
  wantedOutputs @8 :Data; # If it has many outputs: a byte for each, 0 unless it is still needed.
  item @9 :UInt64;        # If it is to make one lost item of a stream again: which, from 1.
  profilesMemory @10 :Bool;
  graceMs @11 :UInt32;    # Between telling it to stop and killing it.
  stopSignal @12 :UInt32; # 0 for SIGTERM.
}

struct Assign {
  # Also from nanny to worker.
  lease @0 :Lease;
  function @1 :Text;
  prefersStore @2 :Bool; # The scheduler has no room for small results, so all but tiny ones are stored.
  tasks @3 :List(Assignment);
}

struct Recall {
  # Asks for tasks that have not started. One Returned answers it.
  lease @0 :UInt64;
  keep @1 :UInt32;
}

struct Stop {
  lease @0 :UInt64;
  id @1 :Id;
  atOnce @2 :Bool; # Even an actor gets no time to end in order.
}

struct Replicate { source @0 :Tasks.Source; }
struct Free { ids @0 :List(Id); } # Also to a client, once a nanny has what it put.

struct OutputCredit {
  worker @0 :UInt64;
  bytes @1 :UInt64;
}

# Nanny to scheduler

struct GpuModel {
  name @0 :Text;
  memory @1 :UInt64;
}

struct Offer $Common.root {
  name @0 :Text;
  host @1 :Text;
  slots @2 :UInt32;
  memory @3 :UInt64;
  gpus @4 :List(Text);
  resources @5 :List(Tasks.Amount);
  addresses @6 :List(Text);
  previous @7 :UInt64;   # Its identity before it was declared lost, if it rejoins.
  pool @8 :Text;         # If a pool started it,
  batchJob @9 :Text;     # that pool's name for the job.
  lifetimeNs @10 :Int64; # How long until it drains, if it has a walltime.
  gpuModels @11 :List(GpuModel); # One for each of `gpus`, or none if the host has no NVML.
}

struct Report {
  lease @0 :UInt64;
  id @1 :Id;
  outcome @2 :Tasks.Outcome;
  blame @3 :Tasks.Blame;
  durationNs @4 :Int64;
  peakBytes @5 :UInt64;
  attempt @6 :UInt32;
  budgetBytes @7 :UInt64; # The one that was in force.
  ageNs @8 :Int64;        # How long ago it ended.
  outputs @9 :List(Tasks.Outcome); # Empty for each that was not wanted.
  leftBytes @10 :UInt64;           # The part of its peak that earlier tasks had left.
}

struct Returned {
  # Tasks that did not start.
  lease @0 :UInt64;
  ids @1 :List(Id);
  answersRecall @2 :Bool;
}

struct Stored { id @0 :Id; } # The nanny has a copy. Also to a client that keeps what it put.

struct NotStored {
  # The nanny could not get a copy.
  id @0 :Id;
  failed @1 :List(UInt64); # These holders did not deliver it,
  error @2 :Failure;       # or the nanny has no room.
}

struct Tunnel {
  # Carries, in both directions, the messages of the client inside a worker. They share the path of
  # the worker's outcomes, so the scheduler knows a future before a result refers to it.
  client @0 :UInt64;
  batch @1 :Data;  # Of ClientToScheduler or SchedulerToClient.
  closed @2 :Bool; # The worker has ended; or, to the nanny, it has broken the protocol.
}

struct Drain {} # The nanny wants to leave. The scheduler closes its channel when it may.

# A scheduler that starts again. Clients send Resume and Recorded too.

struct Running {
  lease @0 :UInt64;
  id @1 :Id;
  attempt @2 :UInt32;
}

struct Resume {
  # The first message to a scheduler that has started again. Numbered messages follow.
  era @0 :UInt64;
  received @1 :UInt64; # How many numbered messages the sender has had.
  first @2 :UInt64;    # The number of the first that follows, counting from 0,
  resent @3 :UInt64;   # and how many of them are older than what it says here.

  # From a nanny: what it runs and holds.
  offer @4 :Offer;
  leases @5 :List(Lease);
  tasks @6 :List(Running);
  objects @7 :List(Id);
  waits @8 :List(Waits.Waiting);
  draining @9 :Bool;
}

struct Recorded { count @0 :UInt64; } # That many numbered messages need not be sent again.
