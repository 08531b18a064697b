@0xe58d27a1c64b93f0;
# The values of a scheduler's journal. actors/journal/format.hpp has the tables and their keys.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("roost::wire::schema");
using Common = import "/messages/wire/common.capnp";
using Actors = import "/messages/wire/actors.capnp";
using Client = import "/messages/wire/client.capnp";
using Tasks = import "/messages/wire/tasks.capnp";
using Id = Common.Id;
using Failure = Common.Failure;

struct SavedPeer $Common.root {
  kind @0 :UInt32; # roost::peer_kind
  name @1 :Text;
  received @2 :UInt64; # Numbered messages whose effects the journal holds.
  sent @3 :UInt64;
  era @4 :UInt64; # From this peer's Welcome. A Resume must name it, unless it is 0.
}

struct SavedOrigin $Common.root {
  spec @0 :Tasks.TaskSpec;
  tenant @1 :UInt64;
  parent @2 :Id;
  depth @3 :UInt32;
  actor @4 :Id;
  gang @5 :Id;
  interface @6 :Text;
}

enum SavedState { unfinished @0; placing @1; promised @2; settled @3; stored @4; released @5; }

struct SavedExtras {
  ownFailures @0 :UInt32;
  outsideFailures @1 :UInt32;
  regroupings @2 :UInt32;
  memory @3 :UInt64;
  fresh @4 :Bool;
  alone @5 :Bool;
  history @6 :List(Text);
  otherClients @7 :List(UInt64);
  losses @8 :UInt32;
  cancelReason @9 :Text;
  item @10 :UInt64;
  outlivesClient @11 :Bool;
  queue @12 :Client.QueueName;
  queuePlace @13 :Int64;
}

struct SavedObject $Common.root {
  # Where it runs or lies is not here: the nannies say that when they return.
  state @0 :SavedState;
  origin @1 :UInt64; # 0 if it was put.
  order @2 :UInt64;
  submitterHolds @3 :Bool;
  cancelRequested @4 :Bool;
  described @5 :Bool;
  arguments @6 :Data;
  uses @7 :List(Id);
  inputCount @8 :UInt32;
  outcome @9 :Tasks.Outcome;
  usage @10 :Tasks.Usage;
  holder @11 :UInt64; # The client that has it, while it is `placing`.
  extras @12 :SavedExtras;
  senderKeeps @13 :Bool;
}

struct SavedChild {
  id @0 :UInt64;
  restart @1 :UInt32;
  state @2 :UInt32;
  mustStop @3 :Bool;
  leaving @4 :Bool;
  starts @5 :UInt32;
}

struct SavedSupervisor {
  phase @0 :UInt32;
  culprit @1 :List(UInt64); # None or one.
  children @2 :List(SavedChild);
  recentRestarts @3 :UInt32;
}

struct SavedPlans $Common.root {
  nodes @0 :List(Actors.TreeNode); # Parents first.
  tenant @1 :UInt64;
  programs @2 :List(Id);
}

struct SavedNode {
  phase @0 :UInt32;
  starts @1 :UInt32;
  failedStarts @2 :UInt32;
  removed @3 :Bool;
  deaths @4 :List(Failure);
  ending @5 :Failure;
  subscribers @6 :List(UInt64);
  engine @7 :List(SavedSupervisor); # None or one.
  escalatedDeath @8 :Failure;
  incarnation @9 :Id;
  excused @10 :Bool;
  checkpoint @11 :Id;
  memory @12 :UInt64;
  wanted @13 :Bool;
  kept @14 :Bool;
  hasUntoldDeath @15 :Bool;
}

struct SavedTree $Common.root { nodes @0 :List(SavedNode); } # In the order of its plans.

struct SavedMember {
  id @0 :Id;
  partitions @1 :List(UInt32);
  client @2 :UInt64;
  joining @3 :Client.Join;
  regroups @4 :Bool;
  ended @5 :Bool;
  host @6 :UInt64;
  failureOrder @7 :UInt32;
}

struct SavedSuspect {
  weight @0 :UInt32;
  rank @1 :UInt32;
  cause @2 :Failure;
  blame @3 :Tasks.Blame;
  regroup @4 :Bool;
  order @5 :UInt32;
}

struct SavedGang {
  id @0 :Id;
  attempt @1 :UInt32;
  members @2 :List(SavedMember);
  first @3 :List(SavedSuspect); # None or one.
  partitions @4 :List(Id);
  hasCheckpointed @5 :Bool;
  callRound @6 :UInt64;
  isCalling @7 :Bool;
}

struct SavedCheckpoint {
  number @0 :UInt64; # 0 if it is complete.
  states @1 :List(Id);
}

struct SavedCheckpoints {
  gang @0 :Id;
  checkpoints @1 :List(SavedCheckpoint);
  hasAny @2 :Bool;
}

struct SavedQuestion {
  client @0 :UInt64;
  locate @1 :Client.Locate;
}

struct SavedOrder {
  number @0 :UInt64;
  client @1 :UInt64;
  request @2 :UInt64;
  nannies @3 :List(UInt64); # Those that have not confirmed it.
}

struct SavedQueueRequest {
  request @0 :Client.QueueRequest;
  taken @1 :List(Id);
}

struct SavedBounds {
  # What `roost scale` has set for a pool, and what the pool's file said then.
  pool @0 :Text;
  minimum @1 :UInt32;
  maximum @2 :UInt32;
  fileMinimum @3 :UInt32;
  fileMaximum @4 :UInt32;
}

struct SavedSmallTables $Common.root {
  # Small tables, which are written whole.
  gangs @0 :List(SavedGang);
  questions @1 :List(SavedQuestion);
  callers @2 :List(UInt64);
  orders @3 :List(SavedOrder);
  lockClaims @4 :List(Client.ClaimLock); # Those of one lock in the order of their turns.
  checkpoints @5 :List(SavedCheckpoints);
  queueRequests @6 :List(SavedQueueRequest); # The limits, and those that wait or have taken items.
  poolBounds @7 :List(SavedBounds);
}
