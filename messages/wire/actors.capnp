@0xd96c2e48b1705fa3;
# Actors. Each incarnation of one is a task, and goes by that task's id.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("roost::wire::schema");
using Common = import "/messages/wire/common.capnp";
using Tasks = import "/messages/wire/tasks.capnp";
using Id = Common.Id;
using Failure = Common.Failure;

# Starting, finding and stopping

struct Policy {
  strategy @0 :UInt32; # roost::restart_strategy
  restartsMax @1 :UInt32;
  periodNs @2 :Int64;
  backoffFirstNs @3 :Int64;
  backoffMaxNs @4 :Int64;
}

struct ActorOptions {
  concurrency @0 :UInt32; # Over 1, so many calls may overlap.
  restartsOnException @1 :Bool;
  shutdownNs @2 :Int64; # How long it gets to end in order.
}

struct TreeNode {
  id @0 :Id;
  parent @1 :Id;
  name @2 :Text;
  restart @3 :UInt32;      # roost::restart_type
  policy @4 :Policy;       # A supervisor's; the rest is an actor's.
  spec @5 :Tasks.TaskSpec; # Its label is the actor's type.
  call @6 :Tasks.Call;
  checkpointEvery @7 :UInt32;
  mailbox @8 :UInt32;
  options @9 :ActorOptions;

  # Set by the scheduler, for a child that was added to a running supervisor.
  isAdded @10 :Bool;
  place @11 :UInt64; # Its number among that supervisor's children.
}

struct ProgramPiece {
  # Ahead of a detached tree, whose program the scheduler serves in place of the client.
  name @0 :Text;
  bytes @1 :Data;
  isFirst @2 :Bool;
}

struct Spawn {
  # The root's id is also that of an object, which the client now holds. The tree ends with it.
  # If the first node has a parent, the nodes are added to that running supervisor instead.
  request @0 :UInt64;
  nodes @1 :List(TreeNode); # Parents first. A lone actor is a root's only child, without a name.
  detached @2 :Bool;
  tenant @3 :UInt64; # If a task spawns it.
}

struct LookUp {
  request @0 :UInt64;
  name @1 :Text;
  member @2 :Id; # Instead of a name: any actor or supervisor of the tree.
}

struct Member {
  id @0 :Id;
  path @1 :Text;
  type @2 :Text; # Empty for a supervisor.
  mailbox @3 :UInt32;
  retries @4 :UInt32;
  isAdded @5 :Bool;
}

struct Spawned {
  # Answers Spawn and LookUp.
  request @0 :UInt64;
  members @1 :List(Member); # The root first.
  error @2 :Failure;
  detached @3 :Bool;
}

struct StopActor {
  actor @0 :Id;
  atOnce @1 :Bool; # It is killed, with no time to end in order.
}

struct Subscribe {
  actor @0 :Id;
  wanted @1 :Bool;

  # For a side call, which runs on a thread beside the task of a slot. `actor` is then a new id, and
  # the call takes the place of a task that waits for that slot.
  slot @2 :Text;
  replaced @3 :Id;
}

struct ActorNews {
  actor @0 :Id;
  incarnation @1 :Id;     # The one that takes calls, if one does,
  nanny @2 :Tasks.Holder; # and where.
  death @3 :Failure;      # Set once for each death; `cancelled` for a normal end.
  restarts @4 :UInt32;
  ended @5 :Failure;       # What calls get, if it is not coming back.
  stateLostTo @6 :Failure; # Of a lone actor that has no checkpoint: its latest death.
  shutdownNs @7 :Int64;
  isTask @8 :Bool; # For a side call: `incarnation` is a running task, and has no successor.
}

struct ActorUp {
  incarnation @0 :Id;
  shutdownNs @1 :Int64;
}

struct ActorEnding {} # It ends by itself, and its shutdown timeout begins.

struct OwnCall {
  # An actor's timer or monitor is due. The nanny queues this like any call, and drops the answer.
  id @0 :Id;
}

struct AskCheckpoint {
  request @0 :UInt64;
  incarnation @1 :Id;
}

struct Checkpoint {
  # From a worker to the scheduler, which confirms it to the nanny without the state; and the answer
  # to AskCheckpoint.
  request @0 :UInt64;
  incarnation @1 :Id;
  outcome @2 :Tasks.Outcome;
  every @3 :UInt32;
  options @4 :ActorOptions;
  call @5 :Id; # From a worker: the call after which it was taken.
}

# Calls

struct Sync { request @0 :UInt64; } # The scheduler echoes it, having dealt with all before it.

struct Promise {
  # An object whose outcome follows in a Put or an Answer.
  id @0 :Id;
  actor @1 :Id; # The one that was called.
}

struct Invocation {
  id @0 :Id;
  method @1 :Text;
  arguments @2 :Data;
  inputs @3 :List(Tasks.Input); # The small ones; the actor's worker fetches the others.
  holds @4 :Bool;               # It refers to objects, which the actor may come to hold.
  ticket @5 :UInt64;
  prefersStore @6 :Bool; # Its caller has no room for small answers, so all but tiny ones are stored.
}

struct Invoke {
  # From a caller to the actor's nanny, by way of the scheduler where there is no route.
  from @0 :UInt64; # The caller itself, or the nanny of its worker.
  caller @1 :UInt64;
  nanny @2 :Tasks.Holder;
  incarnation @3 :Id;
  calls @4 :List(Invocation);
  actor @5 :Id;
  isSideCall @6 :Bool;
}

enum Deferral {
  # Why a call has no outcome yet, although later calls may start.
  none @0;
  running @1;  # It overlaps with them.
  promised @2; # Its method has returned a promise or a future.
}

struct Answer {
  # It returns the way that its call came. But if either involves objects, it goes through the
  # scheduler, which so hears of the new holder before it hears that the old one has let go.
  to @0 :UInt64;
  actor @1 :Id;
  incarnation @2 :Id;
  id @3 :Id;
  outcome @4 :Tasks.Outcome;
  durationNs @5 :Int64;
  unstarted @6 :Bool;   # That incarnation has ended without it.
  interrupted @7 :Bool; # That incarnation has ended in it.
  published @8 :Bool;   # The scheduler has made it an object, which the caller holds.
  deferral @9 :Deferral; # If there is one, another Answer follows.
  delegate @10 :Id;      # The future that its method has returned.
}
