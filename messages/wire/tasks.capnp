@0xf2b1c7a90d3e5841;
# What the conversations share: objects, tasks, and what workers are started from.
# A peer is named by its identity: a random number that lasts for one incarnation.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("roost::wire::schema");
using Common = import "/messages/wire/common.capnp";
using Id = Common.Id;
using Failure = Common.Failure;

# Objects

struct Outcome {
  # Exactly one of the first three is set.
  value @0 :Data;         # A small encoded value travels in messages.
  storedBytes @1 :UInt64; # A large one stays in a store.
  error @2 :Failure;
  references @3 :List(Id); # The objects that the value refers to.
}

struct Holder {
  peer @0 :UInt64;
  addresses @1 :List(Text); # Where it listens; without any, it is reached through the scheduler.
}

struct Source {
  # A stored object, and where copies of it are.
  id @0 :Id;
  size @1 :UInt64;
  holders @2 :List(Holder);
}

struct Location {
  # Bytes that a process of the same host can map.
  path @0 :Text;
  offset @1 :UInt64;
  size @2 :UInt64;
  isReused @3 :Bool; # The store puts another object here later, unless a mapping is announced.
}

# Tasks

struct Amount {
  name @0 :Text;
  amount @1 :Float64;
}

struct Gang {
  # With any of these set, a call stands for members that start together.
  size @0 :UInt32;
  onePerHost @1 :Bool;
  partitions @2 :List(Id);   # They are inputs of the call too.
  sharedInputs @3 :List(Id); # With partitions: those inputs that every member needs.
  sizeMax @4 :UInt32;        # If not 0, it has any size from `size` to this.
  checkpointDirectory @5 :Text;
  stallLimitNs @6 :Int64;
}

enum Preloading {
  # Which modules are imported once, in a template from which workers are forked.
  learned @0; # Those that the client's tasks are seen to need.
  named @1;
  off @2; # None: each worker is a new interpreter.
}

struct Interpreter $Common.ordered {
  # The Python that a client runs in, which its workers must match.
  version @0 :Text; # Major and minor, as in `3.11`.
  executable @1 :Text;
  packageRoot @2 :Text; # The folder that holds the package `roost`.
  preloading @3 :Preloading;
  preload @4 :List(Text); # The modules, if they are `named`.
}

struct Environment $Common.root $Common.ordered {
  # What a worker is started from. A worker serves one environment. With nothing set, that is the
  # program which the nanny itself runs.
  program @0 :Text;         # The hash of a client's program,
  python @1 :Interpreter;   # or an interpreter.
  client @2 :UInt64;        # Keeps a client to workers where no other's modules have been imported.
  group @3 :Text;           # Keeps some of its tasks to workers that an initializer has set up.
  variables @4 :List(Text); # NAME=VALUE, sorted. They may be secrets, so they are never logged.
}

struct TaskSpec {
  # What the calls of one submission have in common. Zero means no limit, or the default.
  environmentText @0 :Text; # Only in a journal of version 1; see actors/journal/migration.hpp.
  function @1 :Text;
  label @2 :Text; # What people are shown, if not the function.
  cpus @3 :UInt32;
  gpus @4 :UInt32;
  memory @5 :UInt64;
  memoryMax @6 :UInt64;
  timeLimitNs @7 :Int64;
  retries @8 :UInt32;
  priority @9 :Int32;
  workers @10 :List(Text);
  allowOtherWorkers @11 :Bool;
  resources @12 :List(Amount);
  isActor @13 :Bool; # It is an incarnation of an actor: it holds no slot unless it asks.
  gang @14 :Gang;
  environment @15 :Environment;
  outputs @16 :UInt32; # It gives so many objects in place of a result. Their ids follow its own.
  isOutput @17 :Bool;  # It is one of those, whose only input is its task. The scheduler sets this.
  learnsMemory @18 :Bool;   # The scheduler chooses its budget, from its function's earlier runs.
  profilesMemory @19 :Bool; # Its worker records its allocations.
  isCommand @20 :Bool;      # Its arguments are a roost::command, or a list that ends with one.
  gpuShare @21 :UInt32;     # If not 0, it needs only so many thousandths of its one GPU.
  gpuMemory @22 :UInt64;    # Its budget on each of its GPUs.
  graceNs @23 :Int64;       # Between telling it to stop and killing it.
  stopSignal @24 :UInt32;   # What tells a command to stop.
}

struct Call {
  id @0 :Id;
  arguments @1 :Data;
  inputs @2 :List(Id);     # It needs their values before it starts.
  references @3 :List(Id); # It only holds them.
}

struct Usage {
  attempts @0 :UInt32;
  durationNs @1 :Int64;
  peakBytes @2 :UInt64;
  runs @3 :UInt32; # The attempts, and those that a drain cut short.
}

struct Input {
  id @0 :Id;
  value @1 :Data;
  size @2 :UInt64;          # Of a stored value,
  holders @3 :List(Holder); # with its holders on the way to the nanny,
  path @4 :Text;            # and its place on the way to the worker.
  offset @5 :UInt64;
  isReused @6 :Bool;
}

struct PackedInputs {
  ids @0 :List(Id);      # Ascending.
  ends @1 :List(UInt32); # Where each one's value ends, and the next begins.
  values @2 :Data;
}

enum Blame {
  task @0;     # It did this itself.
  outside @1;  # It was done to it.
  leftover @2; # Earlier tasks had left too much in its worker.
  crowding @3; # The host ran short of memory.
  none @4;     # It never started.
  drain @5;    # Its nanny was leaving, or had to start its worker in another way.
}

struct Output {
  # From a worker through its nanny and the scheduler to the tenant.
  tenant @0 :UInt64;
  worker @1 :UInt64;
  id @2 :Id;
  attempt @3 :UInt32;
  isStderr @4 :Bool;
  bytes @5 :Data;
  record @6 :Data; # If it comes from Python's `logging`: the record, of which `bytes` is the text.
  isCleanup @7 :Bool; # The client gets the record only if the run fails, and no later one replaces it.
}

struct Preload {
  # Installed modules that a client's tasks are about to need. The scheduler passes it to the nannies.
  # From a worker to its nanny, it names those that a task has begun to import.
  environment @0 :Environment;
  modules @1 :List(Text);
  folders @2 :List(Text);   # The client's own part of the search path.
  variables @3 :List(Text); # What a local client has changed: NAME=VALUE, or NAME if it is deleted.
  directory @4 :Text;
  differing @5 :List(Text); # Variables that tasks set, so a module that reads one must stay out.
}
