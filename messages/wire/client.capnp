@0x9c4e7d12a5b8f306;
# Between a client and the scheduler.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("roost::wire::schema");
using Common = import "/messages/wire/common.capnp";
using Tasks = import "/messages/wire/tasks.capnp";
using Id = Common.Id;
using Failure = Common.Failure;

# Client to scheduler

struct Submit {
  spec @0 :Tasks.TaskSpec;
  parent @1 :Id; # The task that submits, if one does.
  calls @2 :List(Tasks.Call);
  tenant @3 :UInt64; # That task's tenant.
  detached @4 :Bool; # Its tasks outlive their client.
}

struct Put {
  id @0 :Id;
  outcome @1 :Tasks.Outcome;
  holder @2 :UInt64; # Of a stored value: the client itself, or the nanny of a task that put it.
  kept @3 :Bool;     # The client keeps its copy until Free, and Stored says that a nanny has one.
  madeBy @4 :Id;     # If it is an item of a stream: the task that can make it again,
  item @5 :UInt64;   # and its number, from 1.
}

struct Acquire { ids @0 :List(Id); } # The client holds these too, and wants their outcomes.
struct Release { ids @0 :List(Id); }
struct Cancel { ids @0 :List(Id); }

struct Retain {
  # The scheduler itself holds the object, or stops holding it.
  id @0 :Id;
  wanted @1 :Bool;
}

struct Outlive {
  # These tasks, and all that they need, run on when their client has left. A Confirmed answers a
  # request, with an error while such work needs a value that only the client has.
  request @0 :UInt64;
  ids @1 :List(Id);
}

struct Retry {
  # These failed tasks run again, with their failed inputs and dependents. A Confirmed answers it.
  request @0 :UInt64;
  ids @1 :List(Id);
}

struct Broadcast { id @0 :Id; }

struct Locate {
  request @0 :UInt64;
  id @1 :Id;
  failed @2 :List(UInt64); # Holders that did not deliver it.
  onNanny @3 :Bool;        # The client's own copy of what it put does not count.
}

struct Explain {
  request @0 :UInt64;
  id @1 :Id;
}

struct ClaimLock {
  # Makes an object that the client holds. It is finished when the lock is this claim's, and
  # releasing it releases the lock.
  id @0 :Id;
  name @1 :Text;
  task @2 :Id; # If a task claims it: the claim ends with that task's run.
  capacity @3 :UInt32;   # Over 1 for a semaphore: so many claims hold it at once.
  others @4 :List(Text); # Further locks that it takes in the same step,
  needed @5 :UInt32;     # and, if not all, how many of them and `name` it needs.
  hasTimeout @6 :Bool;   # It leaves the line if it has to wait for long.
}

enum QueueAction {
  append @0;  # Waits for room.
  replace @1; # The item becomes the only one.
  create @2;  # The same, but only if there is none.
  read @3;    # Waits for an item, and gives it without taking it.
  take @4;    # Waits for an item, and takes it.
  takeList @5; # Waits for `count` items, or with 0 for none, and takes a list of futures.
  clear @6;   # Gives how many items there were.
  limit @7;   # From now on it has room for `count` items, or with 0 for any number.
  size @8;
  names @9; # Of all queues of that kind that have an item.
}

struct QueueName $Common.ordered {
  kind @0 :Text; # What users call it: queue, event, variable or dataset.
  name @1 :Text;
}

struct QueueRequest {
  # Makes an object that the client holds, and that is finished with the answer. What it has taken
  # goes back to the queue if the client leaves without having released that object.
  id @0 :Id;
  queue @1 :QueueName;
  action @2 :QueueAction;
  item @3 :Id;
  count @4 :UInt32;
}

struct Withdraw {
  # A QueueRequest that still waits ends with `wait_timed_out`.
  id @0 :Id;
  givesBack @1 :Bool; # If it has taken something, that goes back too.
}

struct AskLock {
  request @0 :UInt64;
  name @1 :Text;
}

struct AskRoom { request @0 :UInt64; } # Whether the client may submit more.
struct OutputTaken { count @0 :UInt32; } # The oldest Output messages have been dealt with.

# Scheduler to client

struct Welcome { era @0 :UInt64; } # Names this stay of the peer in the journal; 0 without one.

struct Finished {
  id @0 :Id;
  outcome @1 :Tasks.Outcome;
  usage @2 :Tasks.Usage;
  isRetried @3 :Bool; # Instead: it had failed, and is unfinished again.
}

struct Located {
  request @0 :UInt64;
  source @1 :Tasks.Source;
  outcome @2 :Tasks.Outcome; # Instead of the source, when it is no longer a stored value.
  holders @3 :List(Text);
}

struct Explained {
  request @0 :UInt64;
  known @1 :Bool;
  function @2 :Text;
  state @3 :Text;
  reason @4 :Text;
  history @5 :List(Text);
}

struct Room {
  # Answers AskRoom, with what the client's unfinished tasks take of the scheduler.
  request @0 :UInt64;
  isFull @1 :Bool;
  tasks @2 :UInt64;
  bytes @3 :UInt64;
  bytesMax @4 :UInt64;
}

struct LockStatus {
  # Answers AskLock.
  request @0 :UInt64;
  claims @1 :UInt64; # The holder's and the waiters'; 0 if the lock is free.
  heldNs @2 :Int64;  # For how long the latest holder has had it.
  holders @3 :UInt32;
  capacity @4 :UInt32;
}

# Between a running task and its submitter, by way of the scheduler

struct Event {
  # The task waits for the Reply, so it has one event on its way at a time.
  request @0 :UInt64;
  from @1 :UInt64; # The client inside its worker.
  id @2 :Id;
  attempt @3 :UInt32;
  bytes @4 :Data;
  rank @5 :UInt32; # From a gang's member. The scheduler sets it, and makes `id` the gang's.
}

struct Reply {
  request @0 :UInt64;
  to @1 :UInt64;
  bytes @2 :Data;
  unheard @3 :Bool; # Nobody listens, or that attempt has been given up.
}

struct Item $Common.root {
  # The bytes of an Event from a task that yields. Its first has no id, and only asks for Taken.
  number @0 :UInt64;
  id @1 :Id;
  size @2 :UInt64;
}

struct Taken $Common.root {
  # The bytes of the Reply.
  count @0 :UInt64; # How many items the reader has had, also from earlier runs.
  lock @1 :Text;    # If it has too many unread: a lock that it holds until there is room again.
}

# Gangs. Each member is a task, and speaks through the client inside its worker.

struct Join {
  request @0 :UInt64;
  member @1 :Id;
  address @2 :Text;     # Of the socket that is the user's,
  collective @3 :Text;  # and of the one for collective operations.
  sparePort @4 :UInt32; # For a library that binds by itself.
  nanny @5 :UInt64;
  secret @6 :Data;        # Random. That of rank 0 becomes the gang's.
  sources @7 :List(Text); # The addresses from which its host may connect.
}

struct Joined {
  # Answers every member's Join once all have sent theirs. The lists are by rank.
  request @0 :UInt64;
  rank @1 :UInt32;
  addresses @2 :List(Text);
  collective @3 :List(Text);
  sparePorts @4 :List(UInt32);
  partitions @5 :List(UInt32); # This member's, as indices into
  objects @6 :List(Id);        # the gang's; and their ids.
  attempt @7 :UInt32;
  token @8 :UInt64; # Tells this run from any other.
  error @9 :Failure;
  nannies @10 :List(UInt64);
  restarts @11 :UInt32; # Earlier runs in which the function may have been called.
  retries @12 :UInt32;
  gang @13 :Id;
  secret @14 :Data;
  sources @15 :List(Text);  # Those of all its hosts.
  restored @16 :List(Id);   # The states of the latest complete checkpoint, by their rank then.
  checkpointDirectory @17 :Text;
  stallLimitNs @18 :Int64;
}

struct Regroup { member @0 :Id; } # The gang starts again in fresh workers, and is not charged.

struct Advance {
  # The member gets on with its work.
  member @0 :Id;
  checkpoint @1 :UInt64; # If it has made one: which, counted from 1 in this run.
  state @2 :Id;          # None from a command, which says that the whole gang's own files are written.
  isWriting @3 :Bool;    # It writes that one to the directory, and says so again when it has.
  request @4 :UInt64;    # If not 0, it waits for the Confirmed.
}

struct Failing {
  # The member is about to fail. With a request, it keeps its sockets open until the Confirmed.
  request @0 :UInt64;
  member @1 :Id;
}

struct CheckpointCall {
  # To each member, twice. Without `fromReading`, it answers with Readings and reads no further.
  member @0 :Id;
  round @1 :UInt64;
  fromReading @2 :UInt64; # At which of its readings `should_checkpoint` turns true.
}

struct Readings {
  # How often the member has read `should_checkpoint`.
  member @0 :Id;
  round @1 :UInt64;
  count @2 :UInt64;
}
