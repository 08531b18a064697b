@0xad69beeac53f7b3a;
# Who may say what to whom: a union for each direction of each conversation. A message that is not in
# a channel's union cannot be written to it, and one that arrives breaks the protocol.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("roost::wire::schema");
using Common = import "/messages/wire/common.capnp";
using Actors = import "/messages/wire/actors.capnp";
using Client = import "/messages/wire/client.capnp";
using Nanny = import "/messages/wire/nanny.capnp";
using Operation = import "/messages/wire/operation.capnp";
using Tasks = import "/messages/wire/tasks.capnp";
using Transfer = import "/messages/wire/transfer.capnp";
using Waits = import "/messages/wire/waits.capnp";
using Worker = import "/messages/wire/worker.capnp";

struct Federated { body @0 :Data; } # A message of federation.capnp.

struct ClientToScheduler $Common.conversation {
  # The client inside a worker says the same, in a Tunnel.
  union {
    unknown @0 :Void;
    submit @1 :Client.Submit;
    put @2 :Client.Put;
    acquire @3 :Client.Acquire;
    release @4 :Client.Release;
    cancel @5 :Client.Cancel;
    retain @6 :Client.Retain;
    broadcast @7 :Client.Broadcast;
    locate @8 :Client.Locate;
    explain @9 :Client.Explain;
    askRoom @10 :Client.AskRoom;
    claimLock @11 :Client.ClaimLock;
    askLock @12 :Client.AskLock;
    outputTaken @13 :Client.OutputTaken;
    preload @14 :Tasks.Preload;
    event @15 :Client.Event;
    reply @16 :Client.Reply;
    programPiece @17 :Actors.ProgramPiece;
    spawn @18 :Actors.Spawn;
    lookUp @19 :Actors.LookUp;
    stopActor @20 :Actors.StopActor;
    subscribe @21 :Actors.Subscribe;
    sync @22 :Actors.Sync;
    promise @23 :Actors.Promise;
    askCheckpoint @24 :Actors.AskCheckpoint;
    join @25 :Client.Join;
    regroup @26 :Client.Regroup;
    askStatus @27 :Operation.AskStatus;
    inquiry @28 :Operation.Inquiry;
    notice @29 :Operation.Notice;
    restart @30 :Operation.Restart;
    resize @31 :Operation.Resize;
    scale @32 :Operation.Scale;
    shutdown @33 :Operation.Shutdown;
    resume @34 :Nanny.Resume;
    recorded @35 :Nanny.Recorded;
    pull @36 :Transfer.Pull;
    chunk @37 :Transfer.Chunk;
    invoke @38 :Actors.Invoke;
    answer @39 :Actors.Answer;
    waiting @40 :Waits.Waiting;
    advance @41 :Client.Advance;
    failing @42 :Client.Failing;
    readings @43 :Client.Readings;
    queueRequest @44 :Client.QueueRequest;
    withdraw @45 :Client.Withdraw;
    outlive @46 :Client.Outlive;
    retry @47 :Client.Retry;
  }
}

struct SchedulerToClient $Common.conversation {
  union {
    unknown @0 :Void;
    welcome @1 :Client.Welcome;
    finished @2 :Client.Finished;
    output @3 :Tasks.Output;
    located @4 :Client.Located;
    explained @5 :Client.Explained;
    room @6 :Client.Room;
    lockStatus @7 :Client.LockStatus;
    free @8 :Nanny.Free;
    stored @9 :Nanny.Stored;
    event @10 :Client.Event;
    reply @11 :Client.Reply;
    spawned @12 :Actors.Spawned;
    actorNews @13 :Actors.ActorNews;
    sync @14 :Actors.Sync;
    checkpoint @15 :Actors.Checkpoint;
    joined @16 :Client.Joined;
    peerGone @17 :Transfer.PeerGone;
    status @18 :Operation.Status;
    findings @19 :Operation.Findings;
    confirmed @20 :Operation.Confirmed;
    recorded @21 :Nanny.Recorded;
    pull @22 :Transfer.Pull;
    chunk @23 :Transfer.Chunk;
    invoke @24 :Actors.Invoke;
    answer @25 :Actors.Answer;
    deadlocked @26 :Waits.Deadlocked;
    checkpointCall @27 :Client.CheckpointCall;
  }
}

struct NannyToScheduler $Common.conversation {
  union {
    unknown @0 :Void;
    offer @1 :Nanny.Offer;
    report @2 :Nanny.Report;
    returned @3 :Nanny.Returned;
    waiting @4 :Waits.Waiting;
    output @5 :Tasks.Output;
    stored @6 :Nanny.Stored;
    notStored @7 :Nanny.NotStored;
    tunnel @8 :Nanny.Tunnel;
    actorUp @9 :Actors.ActorUp;
    checkpoint @10 :Actors.Checkpoint;
    load @11 :Operation.Load;
    notice @12 :Operation.Notice;
    confirmed @13 :Operation.Confirmed;
    drain @14 :Nanny.Drain;
    resume @15 :Nanny.Resume;
    recorded @16 :Nanny.Recorded;
    pull @17 :Transfer.Pull;
    chunk @18 :Transfer.Chunk;
    invoke @19 :Actors.Invoke;
    answer @20 :Actors.Answer;
    holdup @21 :Waits.Holdup;
    findings @22 :Operation.Findings;
  }
}

struct SchedulerToNanny $Common.conversation {
  union {
    unknown @0 :Void;
    welcome @1 :Client.Welcome;
    assign @2 :Nanny.Assign;
    recall @3 :Nanny.Recall;
    stop @4 :Nanny.Stop;
    replicate @5 :Nanny.Replicate;
    free @6 :Nanny.Free;
    outputCredit @7 :Nanny.OutputCredit;
    preload @8 :Tasks.Preload;
    tunnel @9 :Nanny.Tunnel;
    checkpoint @10 :Actors.Checkpoint;
    peerGone @11 :Transfer.PeerGone;
    restart @12 :Operation.Restart;
    resize @13 :Operation.Resize;
    drain @14 :Nanny.Drain;
    recorded @15 :Nanny.Recorded;
    pull @16 :Transfer.Pull;
    chunk @17 :Transfer.Chunk;
    invoke @18 :Actors.Invoke;
    answer @19 :Actors.Answer;
    inquiry @20 :Operation.Inquiry;
  }
}

struct NannyToWorker $Common.conversation {
  union {
    unknown @0 :Void;
    assign @1 :Nanny.Assign;
    placed @2 :Worker.Placed;
    exit @3 :Worker.Exit;
    tunnel @4 :Nanny.Tunnel;
    invoke @5 :Actors.Invoke;
    answer @6 :Actors.Answer;
    peerGone @7 :Transfer.PeerGone;
    stopNotice @8 :Worker.StopNotice;
  }
}

struct WorkerToNanny $Common.conversation {
  union {
    unknown @0 :Void;
    done @1 :Worker.Done;
    output @2 :Tasks.Output;
    waiting @3 :Waits.Waiting;
    tunnel @4 :Nanny.Tunnel;
    reserve @5 :Worker.Reserve;
    keep @6 :Worker.Keep;
    pin @7 :Worker.Pin;
    unpin @8 :Worker.Unpin;
    invoke @9 :Actors.Invoke;
    answer @10 :Actors.Answer;
    actorUp @11 :Actors.ActorUp;
    checkpoint @12 :Actors.Checkpoint;
    preload @13 :Tasks.Preload;
    staleImport @14 :Worker.StaleImport;
    memoryProfile @15 :Worker.MemoryProfile;
    ownCall @16 :Actors.OwnCall;
    actorEnding @17 :Actors.ActorEnding;
  }
}

struct PeerToPeer $Common.conversation {
  # Objects and actors' calls, between two nannies or a nanny and a client.
  union {
    unknown @0 :Void;
    pull @1 :Transfer.Pull;
    chunk @2 :Transfer.Chunk;
    invoke @3 :Actors.Invoke;
    answer @4 :Actors.Answer;
  }
}

struct LinkAndNode $Common.conversation {
  union {
    unknown @0 :Void;
    federated @1 :Federated;
  }
}

struct SavedMail $Common.conversation {
  # What a scheduler keeps in its journal until a peer has acknowledged it. Unlike the others it is
  # stored, so its numbers never change, and those that it does not use stay reserved.
  union {
    unknown @0 :Void;
    welcome @10 :Client.Welcome;
    finished @11 :Client.Finished;
    located @12 :Client.Located;
    explained @13 :Client.Explained;
    output @14 :Tasks.Output;
    free @19 :Nanny.Free;
    stored @25 :Nanny.Stored;
    tunnel @27 :Nanny.Tunnel;
    peerGone @36 :Transfer.PeerGone;
    drain @37 :Nanny.Drain;
    status @41 :Operation.Status;
    spawned @45 :Actors.Spawned;
    actorNews @48 :Actors.ActorNews;
    sync @49 :Actors.Sync;
    checkpoint @53 :Actors.Checkpoint;
    invoke @54 :Actors.Invoke;
    answer @55 :Actors.Answer;
    event @56 :Client.Event;
    reply @57 :Client.Reply;
    joined @59 :Client.Joined;
    restart @62 :Operation.Restart;
    resize @63 :Operation.Resize;
    confirmed @65 :Operation.Confirmed;
    findings @67 :Operation.Findings;
    lockStatus @74 :Client.LockStatus;
    room @76 :Client.Room;
    deadlocked @77 :Waits.Deadlocked;
    checkpointCall @78 :Client.CheckpointCall;

    r1 @1 :Void; r2 @2 :Void; r3 @3 :Void; r4 @4 :Void; r5 @5 :Void; r6 @6 :Void; r7 @7 :Void;
    r8 @8 :Void; r9 @9 :Void; r15 @15 :Void; r16 @16 :Void; r17 @17 :Void; r18 @18 :Void;
    r20 @20 :Void; r21 @21 :Void; r22 @22 :Void; r23 @23 :Void; r24 @24 :Void; r26 @26 :Void;
    r28 @28 :Void; r29 @29 :Void; r30 @30 :Void; r31 @31 :Void; r32 @32 :Void; r33 @33 :Void;
    r34 @34 :Void; r35 @35 :Void; r38 @38 :Void; r39 @39 :Void; r40 @40 :Void; r42 @42 :Void;
    r43 @43 :Void; r44 @44 :Void; r46 @46 :Void; r47 @47 :Void; r50 @50 :Void; r51 @51 :Void;
    r52 @52 :Void; r58 @58 :Void; r60 @60 :Void; r61 @61 :Void; r64 @64 :Void; r66 @66 :Void;
    r68 @68 :Void; r69 @69 :Void; r70 @70 :Void; r71 @71 :Void; r72 @72 :Void; r73 @73 :Void;
    r75 @75 :Void;
  }
}
