#include "actors/channel/session/session.hpp"

#include "actors/channel/session/reasons.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace roost::channel {

namespace {

/// Below this, an ack waits to travel with something else.
constexpr std::uint64_t unacknowledged_bytes_max = 256 << 10;
/// A batch is held as plain structs before it is encoded and after it is decoded. This many stay in
/// the processor's cache.
constexpr std::size_t batch_messages_max = 48;

void store_header(char* at, frame_kind kind, std::size_t length) {
  store(at, static_cast<std::uint32_t>(kind));
  store(at + 4, static_cast<std::uint32_t>(length));
}

/// What we may say to a peer of that kind, if the whole batch is part of it.
const wire::conversation* conversation_holding(std::span<const wire::message> batch,
                                               const broker_options& options, peer_kind peer) {
  const auto* ours = options.conversation(options.self.kind, peer);
  const auto is_member = [&](const wire::message& each) { return ours->has(each); };
  return ours != nullptr && std::ranges::all_of(batch, is_member) ? ours : nullptr;
}

/// Whoever adopts a socket knows what is at its other end, and the messages nearly always show it.
/// They can then leave at once, and arrive even if their sender has ended before the peer starts.
const wire::conversation* only_conversation_holding(std::span<const wire::message> batch,
                                                    const broker_options& options) {
  const wire::conversation* only = nullptr;
  for (const auto peer :
       {peer_kind::client, peer_kind::scheduler, peer_kind::nanny, peer_kind::worker})
    if (const auto* each = conversation_holding(batch, options, peer)) {
      if (only != nullptr && only != each)
        return nullptr;
      only = each;
    }
  return only;
}

} // namespace

session::session(side which, const broker_options& options, events& sink)
    : side_{which}, options_{options}, sink_{sink}, connected_{which == side::adopted},
      hello_due_{which == side::adopted} {}

void session::send(wire::message&& message) {
  const auto weight = wire::weight(message);
  if (outbox_.size() == batch_messages_max || outbox_weight_ + weight > wire::message_bytes_target)
    encode_outbox();
  if (reason_)
    return;
  if (weight > batch_bytes_max)
    return close(too_large("a message", weight, batch_bytes_max));
  outbox_.push_back(std::move(message));
  outbox_weight_ += weight;
}

void session::send_bulk(wire::message&& message, bulk payload) {
  if (reason_)
    return;
  if (payload.bytes.size() > bulk_bytes_max)
    return close(too_large("a bulk payload", payload.bytes.size(), bulk_bytes_max));
  push(bulk_out_, {&message, 1}, std::move(payload));
}

void session::close(const error& reason) {
  encode_outbox();
  if (reason_)
    return;
  reason_ = sendable(reason);
  farewell_wanted_ = farewell_due_ = true;
}

void session::heartbeat() {
  ack_due_ = true;
  control_in_.shrink();
  bulk_in_.shrink();
}

void session::encode_outbox() {
  if (outbox_.empty())
    return;
  push(control_out_, outbox_, {});
  outbox_.clear();
  outbox_weight_ = 0;
}

void session::push(outgoing_lane& lane, std::span<wire::message> batch, bulk payload) {
  const auto* ours = peer_ ? conversation_holding(batch, options_, peer_->kind)
                     : side_ == side::adopted && early_.empty()
                         ? only_conversation_holding(batch, options_)
                         : nullptr;
  if (ours != nullptr) {
    if (const auto size = lane.push(*ours, batch, std::move(payload)); size > batch_bytes_max)
      return abandon(too_large("a message", size, batch_bytes_max));
  } else if (peer_) {
    return abandon(
        lost(peer_, fmt::format("is not what this {} takes it for", name_of(options_.self.kind))));
  } else {
    early_bytes_ += payload.bytes.size();
    auto& kept = early_.emplace_back(early_batch{&lane, {}, std::move(payload)}).messages;
    for (auto& each : batch)
      early_bytes_ += wire::weight(kept.emplace_back(std::move(each)));
  }
  if (retained_bytes() > options_.backlog_bytes_max)
    abandon(backlog_too_large(peer_, retained_bytes(), options_.backlog_bytes_max));
}

wire::hello session::greeting() {
  auto hello = hello_from(options_);
  hello.control_received = control_in_.received();
  hello.bulk_received = bulk_in_.received();
  if (side_ == side::dialler) {
    hello.connection = ++connections_;
    hello.resumes = peer_.has_value();
  }
  return hello;
}

bool session::is_fresh(const wire::hello& theirs) const {
  return theirs.connection > connections_;
}

void session::connect(const wire::hello& theirs) {
  connected_ = true;
  header_filled_ = 0;
  body_.clear();
  acknowledged_ = received();
  farewell_due_ = farewell_wanted_;
  if (side_ == side::listener) {
    connections_ = theirs.connection;
    hello_due_ = true;
  }
  if (!control_out_.rewind(theirs.control_received) || !bulk_out_.rewind(theirs.bulk_received))
    return violated("asked to resume from bytes that are not held");
  if (!peer_)
    open(theirs);
}

void session::open(const wire::hello& theirs) {
  peer_ = peer_of(theirs);
  early_bytes_ = 0;
  for (auto& [lane, messages, payload] : std::exchange(early_, {}))
    push(*lane, messages, std::move(payload));
  if (!reason_)
    sink_.opened(*peer_);
}

void session::add_frame(frame_kind kind, std::string_view body) {
  std::array<char, frame_header_bytes> header{};
  store_header(header.data(), kind, body.size());
  preamble_.append(header.data(), header.size()).append(body);
}

std::size_t session::add_lane_frame(frame_kind kind, outgoing_lane& lane, std::size_t bytes_max,
                                    std::array<char, frame_header_bytes>& header) {
  if (lane.unsent_bytes() == 0 || bytes_max == 0)
    return 0;
  pieces_.emplace_back(header.data(), header.size());
  const auto length = lane.take(bytes_max, pieces_);
  store_header(header.data(), kind, length);
  return length;
}

std::span<const std::string_view> session::output() {
  encode_outbox();
  pieces_.clear();
  preamble_.clear();
  if (!connected_)
    return {};
  if (side_ == side::adopted) {
    (void)control_out_.release(control_out_.sent());
    (void)bulk_out_.release(bulk_out_.sent());
  }
  if (std::exchange(hello_due_, false))
    preamble_ = framed(greeting());
  const bool has_data = !over_ && control_out_.unsent_bytes() + bulk_out_.unsent_bytes() > 0;
  if (side_ != side::adopted && !over_ &&
      (ack_due_ || received() - acknowledged_ > (has_data ? 0 : unacknowledged_bytes_max))) {
    std::array<char, ack_bytes> ack{};
    store(ack.data(), control_in_.received());
    store(ack.data() + 8, bulk_in_.received());
    add_frame(frame_kind::ack, {ack.data(), ack.size()});
    acknowledged_ = received();
    ack_due_ = false;
  }
  if (!has_data && (over_ || early_.empty()) && std::exchange(farewell_due_, false)) {
    add_frame(frame_kind::farewell, wire::encoded(wire::farewell{.reason = reason_}));
    over_ = over_ || side_ == side::adopted;
  }
  if (std::exchange(parting_due_, false))
    add_frame(frame_kind::parting, {});
  if (!preamble_.empty())
    pieces_.emplace_back(preamble_);
  if (has_data) {
    const auto used =
        add_lane_frame(frame_kind::control, control_out_, frame_bytes_max, control_header_);
    add_lane_frame(frame_kind::bulk, bulk_out_, frame_bytes_max - used, bulk_header_);
  }
  return pieces_;
}

void session::read(std::string_view bytes) {
  while (!bytes.empty() && connected_ && !over_) {
    if (!peer_)
      read_greeting(bytes);
    else if (header_filled_ < frame_header_bytes)
      read_header(bytes);
    else
      read_body(bytes);
  }
}

std::span<char> session::room() {
  if (over_ || header_filled_ < frame_header_bytes || kind_ != frame_kind::bulk)
    return {};
  const auto room = bulk_in_.room();
  return room.first(std::min(room.size(), body_left_));
}

void session::read_greeting(std::string_view& bytes) {
  const auto status = greeting_reader_.read(bytes);
  if (status == greeting_reader::status::rubbish)
    return violated("did not begin with a hello");
  if (status == greeting_reader::status::incomplete)
    return;
  if (const auto mismatch = check_versions(options_, greeting_reader_.hello()))
    return abandon(mismatch);
  open(greeting_reader_.hello());
}

void session::read_header(std::string_view& bytes) {
  const auto count = bytes.copy(header_.data() + header_filled_, header_.size() - header_filled_);
  bytes.remove_prefix(count);
  header_filled_ += count;
  if (header_filled_ < frame_header_bytes)
    return;
  kind_ = static_cast<frame_kind>(load<std::uint32_t>(header_.data()));
  body_left_ = load<std::uint32_t>(header_.data() + 4);
  if (kind_ < frame_kind::control || kind_ > frame_kind::parting || body_left_ > frame_bytes_max)
    violated(fmt::format("announced a frame of kind {} and {} bytes",
                         static_cast<std::uint32_t>(kind_), body_left_));
  else if (body_left_ == 0)
    finish_frame();
}

void session::read_body(std::string_view& bytes) {
  const auto part = bytes.substr(0, body_left_);
  bytes.remove_prefix(part.size());
  body_left_ -= part.size();
  if (kind_ == frame_kind::control)
    read_lane(control_in_, part);
  else if (kind_ == frame_kind::bulk)
    read_lane(bulk_in_, part);
  else
    body_ += part;
  if (body_left_ == 0)
    finish_frame();
}

void session::read_lane(incoming_lane& lane, std::string_view bytes) {
  while (!bytes.empty() && !over_) {
    switch (lane.read(bytes)) {
    case incoming_lane::status::incomplete:
      break;
    case incoming_lane::status::complete:
      deliver(lane);
      break;
    case incoming_lane::status::too_long:
      return violated("announced a message longer than any allowed");
    case incoming_lane::status::corrupt:
      return violated("sent a payload that does not match its checksum");
    }
  }
}

void session::deliver(const incoming_lane& lane) {
  // Until it is acknowledged, a payload keeps the sender from freeing its object.
  ack_due_ = ack_due_ || !lane.payload().empty();
  if (reason_)
    return;
  if (const auto* theirs = options_.conversation(peer_->kind, options_.self.kind);
      theirs == nullptr || !theirs->decode(lane.batch(), inbox_))
    return violated(fmt::format("sent something which a {} does not send to a {}",
                                name_of(peer_->kind), name_of(options_.self.kind)));
  for (auto& message : inbox_)
    if (!reason_)
      sink_.received(std::move(message), lane.payload());
  inbox_.clear();
}

void session::finish_frame() {
  header_filled_ = 0;
  if (kind_ == frame_kind::ack) {
    if (body_.size() != ack_bytes || !control_out_.release(load<std::uint64_t>(body_.data())) ||
        !bulk_out_.release(load<std::uint64_t>(body_.data() + 8)))
      violated("acknowledged bytes that were never sent");
  } else if (kind_ == frame_kind::farewell) {
    wire::farewell farewell;
    if (!wire::decode(body_, farewell) || !farewell.reason)
      return violated("said a farewell that cannot be decoded");
    if (!reason_)
      reason_ = farewell.reason;
    over_ = true;
    farewell_wanted_ = farewell_due_ = false;
    parting_due_ = side_ != side::adopted;
  } else if (kind_ == frame_kind::parting) {
    if (!farewell_wanted_)
      return violated("confirmed a farewell that was never said");
    over_ = true;
  }
  body_.clear();
}

void session::abandon(const error& reason) {
  if (!reason_)
    reason_ = reason;
  over_ = farewell_due_ = true;
}

void session::violated(std::string_view how) {
  abandon(lost(peer_, fmt::format("broke the protocol: it {}", how)));
}

} // namespace roost::channel
