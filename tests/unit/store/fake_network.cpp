#include "tests/unit/store/fake_network.hpp"

#include "actors/os/files.hpp"
#include "actors/os/memory/shared_memory.hpp"

#include <gtest/gtest.h>

#include <cstring>

#include <sys/stat.h>

namespace roost::test {
namespace {

std::span<const std::byte> contents(object_id id, std::uint64_t offset, std::uint64_t size) {
  static std::vector<std::uint64_t> words(mib / 8 + 2);
  std::uint64_t word = (id.number << 40) + offset / 8;
  std::uint64_t* const end = words.data() + size / 8 + 2;
  for (std::uint64_t* next = words.data(); next != end; ++next)
    *next = word++ * 0x9e3779b97f4a7c15;
  return std::as_bytes(std::span{words}).subspan(offset % 8, size);
}

} // namespace

void write_contents(const wire::location& place, object_id id) {
  const auto file = os::open_file(place.path, O_RDWR);
  for (std::uint64_t at = 0; at < place.size; at += mib)
    os::write_at(file.get(), place.offset + at, contents(id, at, std::min(mib, place.size - at)));
}

bool are_contents(std::span<const std::byte> bytes, object_id id, std::uint64_t offset) {
  return std::memcmp(bytes.data(), contents(id, offset, bytes.size()).data(), bytes.size()) == 0;
}

bool has_contents(const wire::location& place, object_id id) {
  const auto file = os::open_file(place.path, O_RDONLY);
  for (std::uint64_t at = 0; at < place.size; at += mib) {
    const auto view =
        os::mapping::private_view(file.get(), place.offset + at, std::min(mib, place.size - at));
    if (!are_contents(view.bytes(), id, at))
      return false;
  }
  return true;
}

bool is_in_memory(const wire::location& place) {
  return std::filesystem::read_symlink(place.path)
      .string()
      .starts_with(std::string{"/memfd:"} + os::store_file_name);
}

std::uint64_t allocated_bytes(const wire::location& place) {
  struct stat file{};
  EXPECT_EQ(::stat(place.path.c_str(), &file), 0);
  return static_cast<std::uint64_t>(file.st_blocks) * 512;
}

std::size_t open_descriptors() {
  return static_cast<std::size_t>(
      std::distance(std::filesystem::directory_iterator{"/proc/self/fd"}, {}));
}

node::node(network& net, store_options options)
    : id{options.self}, relay{++net.last_channel_}, store{*this, *this, options}, net_{net} {
  if (!options.key.empty())
    addresses = {"node-" + std::to_string(id) + ":1"};
  store.relay_through(relay);
  store.opened(relay, {.kind = peer_kind::scheduler, .id = 1});
}

error node::put(std::uint64_t number, std::uint64_t size) {
  const ticket request = ++last_ticket;
  store.reserve(request, size);
  store.settle();
  while (!rooms.contains(request) && offload_one()) {
  }
  const auto room = rooms.at(request);
  rooms.erase(request);
  if (room) {
    write_contents(*room, id_of(number));
    store.commit(request, id_of(number));
  }
  return room.error();
}

void node::give(std::uint64_t number, std::uint64_t size) {
  auto file = os::make_memory_file(os::store_file_name, size);
  write_contents({os::shared_path(file.get()), 0, size}, id_of(number));
  store.adopt(id_of(number), std::move(file), size);
}

node::ticket node::ask_pin(std::vector<wire::source> sources) {
  store.pin(++last_ticket, std::move(sources));
  return last_ticket;
}

wire::location node::pin_here(std::uint64_t number) {
  const ticket request = ask_pin({{.id = id_of(number)}});
  store.settle();
  return places.at(request).at(0);
}

bool node::got(ticket request, std::uint64_t number) const {
  return places.contains(request) && has_contents(places.at(request).at(0), id_of(number));
}

bool node::send_one() {
  if (stalled || outbox.empty())
    return false;
  packet next = std::move(outbox.front());
  outbox.pop_front();
  net_.carry(*this, std::move(next));
  return true;
}

bool node::offload_one() {
  if (offloads.empty())
    return false;
  const auto [work, done] = std::move(offloads.front());
  offloads.pop_front();
  work();
  done({});
  store.settle();
  return true;
}

channel_id node::dial(dial_options options) {
  ++dials;
  const route way = options.find();
  node& listener = *net_.nodes_.at(way.expected);
  EXPECT_EQ(way.addresses, listener.addresses);
  EXPECT_FALSE(way.key.empty());
  EXPECT_TRUE(options.patience);
  net_.links_[++net_.last_channel_] = {this, &listener};
  return net_.last_channel_;
}

void node::send(channel_id to, wire::message&& message) {
  outbox.push_back({to, std::move(message), {}});
}

void node::send_bulk(channel_id to, wire::message message, bulk payload) {
  EXPECT_LE(payload.bytes.size(), bulk_bytes_max);
  outbox.push_back({to, std::move(message), std::move(payload)});
}

void node::close(channel_id channel, const error& /*reason*/) {
  if (const auto ended = net_.links_.extract(channel); ended && ended.mapped().open)
    ended.mapped().listener->store.closed(channel);
}

void node::offload(helper /*who*/, std::function<void()> work,
                   std::function<void(const error&)> done) {
  offloads.emplace_back(std::move(work), std::move(done));
}

time_point node::now() const {
  return net_.clock;
}

channel_id node::adopt(os::descriptor /*socket*/) {
  throw std::logic_error{"a store adopts no socket"};
}

std::vector<std::string> node::listen(const std::string& /*address*/, const std::string& /*key*/) {
  throw std::logic_error{"a store does not listen"};
}

void node::watch(int /*descriptor*/, std::function<void()> /*readable*/) {
  FAIL() << "a store watches nothing";
}

void node::unwatch(int /*descriptor*/) {
  FAIL() << "a store watches nothing";
}

void node::quit() {
  FAIL() << "a store does not end its broker";
}

void node::reserved(ticket request, result<wire::location> place) {
  EXPECT_TRUE(rooms.emplace(request, std::move(place)).second);
}

void node::pinned(ticket request, std::vector<wire::location> where) {
  EXPECT_FALSE(failures.contains(request));
  EXPECT_TRUE(places.emplace(request, std::move(where)).second);
}

void node::pin_failed(ticket request, const pin_failure& why) {
  EXPECT_FALSE(places.contains(request));
  EXPECT_TRUE(failures.emplace(request, why).second);
}

void node::fetched(object_id object) {
  arrivals.push_back(object);
}

network::network() {
  std::string name = testing::TempDir() + "roost-store-XXXXXX";
  EXPECT_NE(::mkdtemp(name.data()), nullptr);
  directory = name;
}

network::~network() {
  std::error_code left_behind;
  std::filesystem::remove(directory, left_behind);
  EXPECT_FALSE(left_behind) << directory;
}

node& network::add(store_options options) {
  options.self = 100 + nodes_.size();
  if (options.directory.empty())
    options.directory = directory;
  return *(nodes_[options.self] = std::make_unique<node>(*this, options));
}

bool network::step() {
  bool moved = false;
  for (const auto& [id, member] : nodes_) {
    member->store.settle();
    moved |= member->send_one();
    moved |= member->offload_one();
  }
  return moved;
}

void network::run() {
  while (step()) {
  }
}

void network::run_until(const std::function<bool()>& condition) {
  while (!condition())
    ASSERT_TRUE(step()) << "nothing moves, and the condition does not hold";
}

void network::cut_direct() {
  while (!links_.empty())
    cut(links_.begin()->first);
}

void network::lose(node& lost) {
  lost.gone = true;
  for (const auto& [id, member] : nodes_)
    if (!member->gone)
      member->store.received(member->relay, wire::peer_gone{lost.id}, {});
}

void network::carry(node& sender, node::packet packet) {
  if (tamper)
    tamper(packet);
  if (sender.gone)
    return;
  if (packet.channel == sender.relay)
    return relay(sender, packet);
  const auto found = links_.find(packet.channel);
  if (found == links_.end())
    return;
  link& way = found->second;
  if (!way.open && (!way.listener->reachable || way.listener->gone))
    return cut(packet.channel);
  if (!std::exchange(way.open, true)) {
    way.dialler->store.opened(packet.channel, {.kind = peer_kind::nanny, .id = way.listener->id});
    way.listener->store.opened(packet.channel, {.kind = peer_kind::nanny, .id = way.dialler->id});
  }
  node& receiver = way.dialler == &sender ? *way.listener : *way.dialler;
  EXPECT_TRUE(receiver.store.received(packet.channel, packet.message, packet.payload.bytes));
  receiver.store.settle();
}

void network::relay(node& sender, const node::packet& packet) {
  const auto* pull = std::get_if<wire::pull>(&packet.message);
  const auto found = nodes_.find(pull ? pull->to : std::get<wire::chunk>(packet.message).to);
  if (found != nodes_.end() && !found->second->gone) {
    node& receiver = *found->second;
    relayed_bytes += packet.payload.bytes.size();
    EXPECT_TRUE(receiver.store.received(receiver.relay, packet.message, packet.payload.bytes));
    receiver.store.settle();
  } else if (pull != nullptr) {
    const wire::chunk missing{
        .from = pull->to, .to = pull->from, .transfer = pull->transfer, .missing = true};
    sender.store.received(sender.relay, missing, {});
    sender.store.settle();
  }
}

void network::cut(channel_id channel) {
  const link ended = links_.extract(channel).mapped();
  ended.dialler->store.closed(channel);
  if (ended.open)
    ended.listener->store.closed(channel);
}

} // namespace roost::test
