@0xd7b41c90a35e6f28;
# Federated learning: what a link and a node say to each other, and what they keep on disk.
#
# Each side states where it stands, and states it again on every new channel, so no message is
# consumed by being read and any may be repeated. A hash is XXH3-128 in hexadecimal.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("roost::wire::schema");
using Common = import "/messages/wire/common.capnp";
using Failure = Common.Failure;

enum FlStep {
  # A secure round trains in four steps: keys, shares, work and unmask. Any other has only work.
  work @0;
  keys @1;
  shares @2;
  unmask @3;
}

struct FlTask {
  # What every operation is keyed by. The node is the one whose key opened the channel.
  run @0 :UInt64;
  round @1 :UInt32;
  evaluate @2 :Bool; # A round trains, and then evaluates.
  modelHash @3 :Text;
  attempt @4 :UInt32; # Counts the times that the round's training was begun anew.
  step @5 :FlStep;
  # The file and the answer are an app's own messages, of any layout, and `round` counts messages.
  isMessage @6 :Bool;
}

enum FlSettingType { real @0; integer @1; boolean @2; text @3; list @4; }

struct FlSetting {
  name @0 :Text;
  type @1 :FlSettingType;
  real @2 :Float64;
  integer @3 :Int64;
  text @4 :Text; # A list is JSON.
}

struct FlMetric { name @0 :Text; value @1 :Float64; isText @2 :Bool; text @3 :Text; }

struct FlPrivacy {
  clip @0 :Float64; # 0 without differential privacy.
  noiseMultiplier @1 :Float64;
  atNode @2 :Bool;
  adaptive @3 :Bool;
}

struct FlPeer {
  # A node in a secure round, with the fields that the step needs.
  node @0 :Text;
  cipherKey @1 :Data; # Public, for sealing shares.
  maskKey @2 :Data;   # Public, for agreeing on pairwise masks.
  share @3 :Data;
}

struct FlWork {
  task @0 :FlTask;
  modelBytes @1 :UInt64;
  config @2 :List(FlSetting);
  compression @3 :UInt32; # roost::fl::compression
  privacy @4 :FlPrivacy;
  secure @5 :Bool;
  peers @6 :List(FlPeer);
  roundSize @7 :UInt32; # The most updates that a secure sum may get.
}

struct FlOutcome {
  task @0 :FlTask;
  failure @1 :Failure;
  numExamples @2 :Int64;
  metrics @3 :List(FlMetric);
  updateHash @4 :Text; # An evaluation has no update.
  updateBytes @5 :UInt64;
  peers @6 :List(FlPeer);
  clipVote @7 :Float64; # With noise at the node and an adaptive clip.
}

# From the link

enum FlDuty {
  work @0;
  rest @1;  # Nothing up to this task is needed any more.
  leave @2; # The run is complete.
}

struct FlOrder { duty @0 :FlDuty; work @1 :FlWork; }

# From the node

struct FlHolding {
  task @0 :FlTask;
  modelBytes @1 :UInt64; # How much of the model it has.
}

struct FlOffer { outcome @0 :FlOutcome; } # It is on the node's disk.

struct FlCommit { updateHash @0 :Text; } # Follows the last chunk.

# From either

struct FlNeed { hash @0 :Text; offset @1 :UInt64; } # Send this file from here on.

struct FlCredit {
  # Follows a need, and is raised as the receiver's disk takes the chunks.
  hash @0 :Text;
  until @1 :UInt64; # Chunks that begin before this offset may be sent.
}

struct FlChunk { hash @0 :Text; offset @1 :UInt64; } # The bytes are the bulk payload.

struct FlMessage $Common.root {
  union {
    unknown @0 :Void;
    order @1 :FlOrder;
    holding @2 :FlHolding;
    offer @3 :FlOffer;
    commit @4 :FlCommit;
    need @5 :FlNeed;
    chunk @6 :FlChunk;
    credit @7 :FlCredit;
  }
}

# Between a node and its worker

struct FlSecrets {
  last @0 :FlTask; # The step that was done last. None is done twice.
  cipherSecret @1 :Data;
  maskSecret @2 :Data;
  seed @3 :Data;
  group @4 :List(FlPeer); # Each with its share for this node, once that has come.
}

struct FlHeld $Common.root {
  # A node's one record. Writing it commits a task: the outcome and the state change together.
  outcome @0 :FlOutcome;
  updateFile @1 :Text;
  stateFile @2 :Text;
  residualFile @3 :Text; # What compression has left out so far.
  controlFile @4 :Text;  # SCAFFOLD's control variate.
  secrets @5 :FlSecrets;
  precision @6 :Float64; # The sum of 1 / noiseMultiplier^2 over all its noisy updates, in all runs.
}

struct FlTaskInput $Common.root {
  work @0 :FlWork;
  node @1 :Text;
  parameters @2 :List(FlSetting);
  examples @3 :List(UInt64);
  directory @4 :Text;
  modelFile @5 :Text;
  before @6 :FlHeld;
  stem @7 :Text; # The names of its new files begin with this.
}

# On the link's disk

struct FlRun $Common.root { id @0 :UInt64; listen @1 :Text; addresses @2 :List(Text); }

struct FlReceipt $Common.root { outcome @0 :FlOutcome; keyName @1 :Text; }

struct FlSecureMember {
  keys @0 :FlPeer;
  shares @1 :List(FlPeer); # Sealed, by recipient.
  inSum @2 :Bool;
}

struct FlAssignment { node @0 :Text; work @1 :FlWork; }

struct FlOpenRound $Common.root {
  # What was decided for the newest round, so that a link that starts again decides the same.
  round @0 :UInt32;
  attempt @1 :UInt32;
  settings @2 :Text; # Empty once the attempt is given up.
  config @3 :List(FlSetting);
  members @4 :List(Text); # The nodes that have ever connected,
  away @5 :List(Text);    # and those of them that have missed a round and not been seen since.
  pending @6 :List(FlAssignment); # In buffered rounds, each node's work.

  sample @7 :List(Text);     # Drawn in secret, for differential privacy,
  expectedSize @8 :Float64;  # with this mean size,
  samplingRate @9 :Float64;  # and this chance for each node. 0 if there is no such sample.

  secure @10 :Bool;
  step @11 :FlStep;
  ring @12 :List(FlSecureMember); # In a random order, in which neighbours mask with each other.
  soFar @13 :Text; # The round's record as JSON, with the nodes whose part has ended.

  quorum @14 :UInt32;
}

struct FlReleases { round @0 :UInt32; count @1 :UInt32; samplingRate @2 :Float64; }

struct FlLedger $Common.root { settings @0 :Text; rounds @1 :List(FlReleases); }
