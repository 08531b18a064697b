@0xad69beeac53f7b3a;
# What clients, the scheduler, nannies and workers say to each other.
# A peer is named by its identity: a random number that lasts for one incarnation.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("roost::wire::schema");
using Common = import "/messages/wire/common.capnp";
using Id = Common.Id;
using Failure = Common.Failure;

# Objects

struct Outcome {
  # Exactly one of the first three is set.
  value @0 :Data;          # A small encoded value travels in messages.
  storedBytes @1 :UInt64;  # A large one stays in a store.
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
  inArena @3 :Bool; # The file holds other objects too, and the store uses its ranges again.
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
  partitions @2 :List(Id); # They are inputs of the call too.
  sharedInputs @3 :List(Id); # Those inputs that every member needs.
}

struct Interpreter $Common.ordered {
  # The Python that a client runs in, which its workers must match.
  version @0 :Text; # Major and minor, as in `3.11`.
  executable @1 :Text;
  packageRoot @2 :Text; # The folder that holds the package `roost`.
}

struct Environment $Common.root $Common.ordered {
  # What a worker is started from. A worker serves one environment. With nothing set, that is the
  # program which the nanny itself runs.
  program @0 :Text;       # The hash of a client's program,
  python @1 :Interpreter; # or an interpreter.
  client @2 :UInt64;      # Keeps a client to workers where no other's modules have been imported.
  group @3 :Text;         # Keeps some of its tasks to workers that an initializer has set up.
}

struct TaskSpec {
  # What the calls of one submission have in common. Zero means no limit, or the default.
  environmentText @0 :Text; # Only in a journal of version 1; see actors/journal/migration.hpp.
  function @1 :Text;
  label @2 :Text;       # What people are shown, if not the function.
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
  isActor @13 :Bool; # It is one life of an actor: it holds no slot unless it asks.
  gang @14 :Gang;
  environment @15 :Environment;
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

# Client to scheduler

struct Submit {
  spec @0 :TaskSpec;
  parent @1 :Id; # The task that submits, if one does.
  calls @2 :List(Call);
  tenant @3 :UInt64; # That task's tenant.
  detached @4 :Bool; # Its tasks outlive their client.
}

struct Put {
  id @0 :Id;
  outcome @1 :Outcome;
  holder @2 :UInt64; # Of a stored value: the client itself, or the nanny of a task that put it.
  kept @3 :Bool;     # The client keeps its copy until Free, and Stored says that a nanny has one.
}

struct Acquire { ids @0 :List(Id); } # The client holds these too, and wants their outcomes.
struct Release { ids @0 :List(Id); }
struct Cancel { ids @0 :List(Id); }

struct Retain {
  # The scheduler itself holds the object, or stops holding it.
  id @0 :Id;
  wanted @1 :Bool;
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
  outcome @1 :Outcome;
  usage @2 :Usage;
}

struct Located {
  request @0 :UInt64;
  source @1 :Source;
  outcome @2 :Outcome; # Instead of the source, when it is no longer a stored value.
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
  heldNs @2 :Int64;  # For how long the present holder has had it.
}

struct Output {
  # From a worker through its nanny and the scheduler to the tenant.
  tenant @0 :UInt64;
  worker @1 :UInt64;
  id @2 :Id;
  attempt @3 :UInt32;
  isStderr @4 :Bool;
  bytes @5 :Data;
}

# Scheduler to nanny

struct Lease {
  # Resources of one host, on which tasks run one after another. It lasts while it has tasks.
  id @0 :UInt64;
  slot @1 :UInt32;
  cpus @2 :UInt32;
  gpus @3 :List(Text);
  memory @4 :UInt64; # Reserved, and the budget; 0 for the nanny's default budget.
  tenant @5 :UInt64;    # The client whose work this is.
  environment @6 :Environment;
  fresh @7 :Bool;    # It needs a worker that has run nothing yet.
  actor @8 :Id;      # The actor of which its task is a life.
  interface @9 :Text; # If its task is a gang's member: the address at which the others reach it.
  gangGpus @10 :List(Text); # And the GPUs of that gang's members on this host, in rank order.
}

struct Input {
  id @0 :Id;
  value @1 :Data;
  size @2 :UInt64;          # Of a stored value,
  holders @3 :List(Holder); # with its holders on the way to the nanny,
  path @4 :Text;            # and its place on the way to the worker.
  offset @5 :UInt64;
  inArena @6 :Bool;
}

struct PackedInputs {
  ids @0 :List(Id);      # Ascending.
  ends @1 :List(UInt32); # Where each one's value ends, and the next begins.
  values @2 :Data;
}

struct Assignment {
  id @0 :Id;
  attempt @1 :UInt32;
  arguments @2 :Data;
  inputs @3 :List(Input);
  ticket @4 :UInt64; # On the way to the worker: what it claims on the board.
  packed @5 :List(PackedInputs); # At most one, with further inputs.
}

struct Assign {
  # Also from nanny to worker, there with the budget in force as the lease's memory.
  lease @0 :Lease;
  function @1 :Text;
  timeLimitNs @2 :Int64;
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
}

struct Replicate { source @0 :Source; }
struct Free { ids @0 :List(Id); } # Also to a client, once a nanny has what it put.

struct OutputCredit {
  worker @0 :UInt64;
  bytes @1 :UInt64;
}

# Nanny to scheduler

struct Offer {
  name @0 :Text;
  host @1 :Text;
  slots @2 :UInt32;
  memory @3 :UInt64;
  gpus @4 :List(Text);
  resources @5 :List(Amount);
  addresses @6 :List(Text);
  previous @7 :UInt64; # Its identity before it was declared lost, if it rejoins.
  pool @8 :Text;       # If a pool started it,
  batchJob @9 :Text;   # that pool's name for the job.
  lifetimeNs @10 :Int64; # How long until it drains, if it has a walltime.
}

enum Blame {
  task @0;     # It did this itself.
  outside @1;  # It was done to it.
  leftover @2; # Earlier tasks had left too much in its worker.
  crowding @3; # The host ran short of memory.
  none @4;     # It never started.
  drain @5;    # Its nanny was leaving.
}

struct Report {
  lease @0 :UInt64;
  id @1 :Id;
  outcome @2 :Outcome;
  blame @3 :Blame;
  durationNs @4 :Int64;
  peakBytes @5 :UInt64;
  attempt @6 :UInt32;
  budgetBytes @7 :UInt64; # The one that was in force.
  ageNs @8 :Int64;        # How long ago it ended.
}

struct Returned {
  # Tasks that did not start.
  lease @0 :UInt64;
  ids @1 :List(Id);
  answersRecall @2 :Bool;
}

struct Waiting {
  # The lease's task waits for a future, or has stopped waiting. Also from worker to nanny.
  lease @0 :UInt64;
  waits @1 :Bool;
  awaited @2 :Id; # One of the futures, if the wait has no time limit.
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
  batch @1 :Data;
  closed @2 :Bool;
}

# Worker to nanny, on the board's ring

struct Done {
  ticket @0 :UInt64;
  outcome @1 :Outcome;
  reservation @2 :UInt64; # The request under which a stored value was written.
  durationNs @3 :Int64;
  peakBytes @4 :UInt64;
  endedNs @5 :Int64; # By the host's steady clock.
  retires @6 :Bool;  # The worker is unfit for further tasks, and claims none.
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
  source @1 :Source;
}

struct Unpin { request @0 :UInt64; }

# Nanny to worker

struct Placed {
  # Answers Reserve and Pin.
  request @0 :UInt64;
  location @1 :Location;
  error @2 :Failure;
}

# Store to store. The scheduler passes these on, by `to`, where there is no direct route.

struct Pull {
  # Asks for one range, which one Chunk answers.
  from @0 :UInt64;
  to @1 :UInt64;
  transfer @2 :UInt64;
  id @3 :Id;
  offset @4 :UInt64;
  size @5 :UInt64;
  site @6 :UInt64; # Stores of the same site, if not 0, can open each other's files.
  total @7 :UInt64; # The size of the whole object. A copy of another size counts as missing.
}

struct Chunk {
  # Answers Pull. The bytes travel beside it.
  from @0 :UInt64;
  to @1 :UInt64;
  transfer @2 :UInt64;
  offset @3 :UInt64;
  missing @4 :Bool;    # The holder has no such object, or is gone.
  shared @5 :Location; # Instead of bytes: the whole object, to be opened.
  inode @6 :UInt64;
}

struct PeerGone {
  # From the scheduler: expect nothing more of it.
  peer @0 :UInt64;
  routeOnly @1 :Bool; # From a nanny to its workers: it may live, but what was on its way is lost.
}

# Actors. Each life of one is a task, whose id is the incarnation.

struct Policy {
  strategy @0 :UInt32; # roost::restart_strategy
  restartsMax @1 :UInt32;
  periodNs @2 :Int64;
  backoffFirstNs @3 :Int64;
  backoffMaxNs @4 :Int64;
}

struct TreeNode {
  id @0 :Id;
  parent @1 :Id;
  name @2 :Text;
  restart @3 :UInt32; # roost::restart_type
  policy @4 :Policy;  # A supervisor's; the rest is an actor's.
  spec @5 :TaskSpec;  # Its label is the actor's type.
  call @6 :Call;
  checkpointEvery @7 :UInt32;
  mailbox @8 :UInt32;
}

struct ProgramPiece {
  # Ahead of a detached tree, whose program the scheduler serves in place of the client.
  name @0 :Text;
  bytes @1 :Data;
  isFirst @2 :Bool;
}

struct Spawn {
  # The root's id is also that of an object, which the client now holds. The tree ends with it.
  request @0 :UInt64;
  nodes @1 :List(TreeNode); # Parents first. A lone actor is a root's only child, without a name.
  detached @2 :Bool;
  tenant @3 :UInt64;           # If a task spawns it.
}

struct LookUp {
  request @0 :UInt64;
  name @1 :Text;
}

struct Member {
  id @0 :Id;
  path @1 :Text;
  type @2 :Text; # Empty for a supervisor.
  mailbox @3 :UInt32;
  retries @4 :UInt32;
}

struct Spawned {
  # Answers Spawn and LookUp.
  request @0 :UInt64;
  members @1 :List(Member); # The root first.
  error @2 :Failure;
}

struct StopActor { actor @0 :Id; }

struct Subscribe {
  actor @0 :Id;
  wanted @1 :Bool;
}

struct ActorNews {
  actor @0 :Id;
  incarnation @1 :Id; # The life that takes calls, if one does,
  nanny @2 :Holder;   # and where.
  death @3 :Failure;  # Set once for each death; `cancelled` for a normal end.
  restarts @4 :UInt32;
  ended @5 :Failure;  # What calls get, if it is not coming back.
  stateLostTo @6 :Failure; # Of a lone actor that has no checkpoint: its latest death.
}

struct Sync { request @0 :UInt64; } # The scheduler echoes it, having dealt with all before it.
struct Promise { id @0 :Id; }       # An object whose outcome follows in a Put or an Answer.
struct ActorUp { incarnation @0 :Id; }

struct AskCheckpoint {
  request @0 :UInt64;
  incarnation @1 :Id;
}

struct Checkpoint {
  # From a worker to the scheduler, which confirms it to the nanny without the state; and the answer
  # to AskCheckpoint.
  request @0 :UInt64;
  incarnation @1 :Id;
  outcome @2 :Outcome;
  every @3 :UInt32;
}

struct Invocation {
  id @0 :Id;
  method @1 :Text;
  arguments @2 :Data;
  inputs @3 :List(Input); # The small ones; the actor's worker fetches the others.
  holds @4 :Bool;         # It refers to objects, which the actor may come to hold.
  ticket @5 :UInt64;
}

struct Invoke {
  # From a caller to the actor's nanny, by way of the scheduler where there is no route.
  from @0 :UInt64; # The caller itself, or the nanny of its worker.
  caller @1 :UInt64;
  nanny @2 :Holder;
  incarnation @3 :Id;
  calls @4 :List(Invocation);
  actor @5 :Id;
}

struct Answer {
  # It returns the way that its call came. But if either involves objects, it goes through the
  # scheduler, which so hears of the new holder before it hears that the old one has let go.
  to @0 :UInt64;
  actor @1 :Id;
  incarnation @2 :Id;
  id @3 :Id;
  outcome @4 :Outcome;
  durationNs @5 :Int64;
  unstarted @6 :Bool;   # That life has ended without it.
  interrupted @7 :Bool; # That life has ended in it.
  published @8 :Bool;   # The scheduler has made it an object, which the caller holds.
}

# Between a running task and its submitter, by way of the scheduler

struct Event {
  # The task waits for the Reply, so it has one event on its way at a time.
  request @0 :UInt64;
  from @1 :UInt64; # The client inside its worker.
  id @2 :Id;
  attempt @3 :UInt32;
  bytes @4 :Data;
}

struct Reply {
  request @0 :UInt64;
  to @1 :UInt64;
  bytes @2 :Data;
  unheard @3 :Bool; # Nobody listens, or that attempt has been given up.
}

# Gangs. Each member is a task.

struct Join {
  request @0 :UInt64;
  member @1 :Id;
  address @2 :Text;    # Of the socket that is the user's,
  collective @3 :Text; # and of the one for collective operations.
  sparePort @4 :UInt32; # For a library that binds by itself.
  nanny @5 :UInt64;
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
  token @8 :UInt64; # Tells this run's connections from any other's.
  error @9 :Failure;
  nannies @10 :List(UInt64);
  restarts @11 :UInt32; # Earlier runs in which the function may have been called.
  retries @12 :UInt32;
  gang @13 :Id;
}

struct Regroup { member @0 :Id; } # The gang starts again in fresh workers, and is not charged.

# Federated learning

struct Federated { body @0 :Data; } # A message of federation.capnp.

# Operating a cluster

struct Restart { request @0 :UInt64; } # Ends all work and all workers. Also from scheduler to nanny.

struct Resize {
  # Gives a local cluster's nanny this many slots. Also from scheduler to nanny.
  request @0 :UInt64;
  slots @1 :UInt32;
}

struct Scale {
  # The pool follows demand between these numbers of jobs.
  request @0 :UInt64;
  pool @1 :Text;
  minimum @2 :UInt32;
  maximum @3 :UInt32;
}

struct Confirmed {
  # Answers the three above.
  request @0 :UInt64;
  error @1 :Failure;
}

struct Drain {} # The nanny wants to leave. The scheduler closes its channel when it may.
struct Shutdown {}

struct HelperStatus {
  # One of the actors that do a process's blocking work.
  name @0 :Text;
  jobs @1 :UInt32;        # The one under way, and those that wait.
  busySeconds @2 :UInt32; # For how long the one under way has run.
  restarts @3 :UInt32;
}

struct Load {
  # From a nanny, when it has changed.
  workers @0 :UInt32;
  workerDeaths @1 :UInt64;
  memoryUsed @2 :UInt64;
  objects @3 :UInt64;
  residentBytes @4 :UInt64;
  spilledBytes @5 :UInt64;
  receivedBytes @6 :UInt64;
  helpers @7 :List(HelperStatus);
}

struct AskStatus { request @0 :UInt64; }

struct HostStatus {
  offer @0 :Offer;
  load @1 :Load;
  busySlots @2 :UInt32;
  reservedMemory @3 :UInt64;
  draining @4 :Bool;
}

struct TaskStatus {
  id @0 :Id;
  function @1 :Text;
  state @2 :Text;
  reason @3 :Text;
}

struct ActorStatus {
  id @0 :Id;
  depth @1 :UInt32;
  name @2 :Text;
  type @3 :Text; # A supervisor's is its strategy.
  isSupervisor @4 :Bool;
  state @5 :Text;
  worker @6 :Text;
  restarts @7 :UInt32;
  deaths @8 :List(Failure); # The latest few.
}

struct JobStatus {
  id @0 :Text;
  state @1 :Text;
  reason @2 :Text;
  estimate @3 :Text; # Of its start, in the batch system's words.
  logTail @4 :Text;
  nanny @5 :Text;
}

struct PoolStatus {
  name @0 :Text;
  kind @1 :Text;
  minimum @2 :UInt32;
  maximum @3 :UInt32;
  paused @4 :Bool;
  problem @5 :Text;
  jobs @6 :List(JobStatus); # Those that live, and the latest few that ended.
}

struct Status {
  request @0 :UInt64;
  hosts @1 :List(HostStatus);
  waiting @2 :UInt64;
  queued @3 :UInt64;
  running @4 :UInt64;
  finished @5 :UInt64; # These two count from the scheduler's start.
  failed @6 :UInt64;
  oldest @7 :List(TaskStatus); # A few of each unfinished state.
  errors @8 :List(Failure);    # The latest last.
  actors @9 :List(ActorStatus); # Each supervisor before its children.
  pools @10 :List(PoolStatus);
  helpers @11 :List(HelperStatus); # The scheduler's own.
}

# Observing a cluster. Each body is a message of observation.capnp.

struct Inquiry {
  request @0 :UInt64;
  body @1 :Data;
}

struct Findings {
  # Answers Inquiry.
  request @0 :UInt64;
  body @1 :Data;
}

struct Notice { body @0 :Data; } # What a nanny or a client has to show. Nothing answers it.

# A scheduler that starts again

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
  waits @8 :List(Waiting);
  draining @9 :Bool;
}

struct Recorded { count @0 :UInt64; } # That many numbered messages need not be sent again.

struct Message $Common.root {
  union {
    unknown @0 :Void;
    submit @1 :Submit;
    put @2 :Put;
    acquire @3 :Acquire;
    release @4 :Release;
    cancel @5 :Cancel;
    broadcast @6 :Broadcast;
    locate @7 :Locate;
    explain @8 :Explain;
    outputTaken @9 :OutputTaken;
    welcome @10 :Welcome;
    finished @11 :Finished;
    located @12 :Located;
    explained @13 :Explained;
    output @14 :Output;
    assign @15 :Assign;
    recall @16 :Recall;
    stop @17 :Stop;
    replicate @18 :Replicate;
    free @19 :Free;
    outputCredit @20 :OutputCredit;
    offer @21 :Offer;
    report @22 :Report;
    returned @23 :Returned;
    waiting @24 :Waiting;
    stored @25 :Stored;
    notStored @26 :NotStored;
    tunnel @27 :Tunnel;
    done @28 :Done;
    reserve @29 :Reserve;
    keep @30 :Keep;
    pin @31 :Pin;
    unpin @32 :Unpin;
    placed @33 :Placed;
    pull @34 :Pull;
    chunk @35 :Chunk;
    peerGone @36 :PeerGone;
    drain @37 :Drain;
    shutdown @38 :Shutdown;
    load @39 :Load;
    askStatus @40 :AskStatus;
    status @41 :Status;
    programPiece @42 :ProgramPiece;
    spawn @43 :Spawn;
    lookUp @44 :LookUp;
    spawned @45 :Spawned;
    stopActor @46 :StopActor;
    subscribe @47 :Subscribe;
    actorNews @48 :ActorNews;
    sync @49 :Sync;
    promise @50 :Promise;
    actorUp @51 :ActorUp;
    askCheckpoint @52 :AskCheckpoint;
    checkpoint @53 :Checkpoint;
    invoke @54 :Invoke;
    answer @55 :Answer;
    event @56 :Event;
    reply @57 :Reply;
    join @58 :Join;
    joined @59 :Joined;
    regroup @60 :Regroup;
    federated @61 :Federated;
    restart @62 :Restart;
    resize @63 :Resize;
    scale @64 :Scale;
    confirmed @65 :Confirmed;
    inquiry @66 :Inquiry;
    findings @67 :Findings;
    notice @68 :Notice;
    resume @69 :Resume;
    recorded @70 :Recorded;
    retain @71 :Retain;
    claimLock @72 :ClaimLock;
    askLock @73 :AskLock;
    lockStatus @74 :LockStatus;
    askRoom @75 :AskRoom;
    room @76 :Room;
  }
}

struct Batch $Common.root { messages @0 :List(Message); }
