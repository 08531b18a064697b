#include "actors/store/chunk_server.hpp"

namespace roost::store {
namespace {

/// Many times what a puller's window lets it ask for, so only one that asks without reading hits
/// it.
constexpr std::uint64_t backlog_bytes_max = 256 << 20;

bool lies_inside(const wire::pull& request, const extent& place) {
  return request.total == place.size && request.size > 0 && request.size <= bulk_bytes_max &&
         request.offset <= place.size && request.size <= place.size - request.offset;
}

} // namespace

class chunk_server::queued_chunk {
public:
  queued_chunk(std::shared_ptr<backlog> of, std::uint64_t size) : of_{std::move(of)}, size_{size} {
    *of_ += size_;
  }
  queued_chunk(const queued_chunk&) = delete;
  queued_chunk& operator=(const queued_chunk&) = delete;
  ~queued_chunk() { *of_ -= size_; }

  std::shared_ptr<const void> bytes;

private:
  std::shared_ptr<backlog> of_;
  std::uint64_t size_;
};

void chunk_server::serve(channel_id channel, const wire::pull& request) {
  wire::chunk answer{.from = request.to,
                     .to = request.from,
                     .transfer = request.transfer,
                     .offset = request.offset};
  const extent* place = files_.books().place_of(request.id);
  const auto queued = backlog_of(request.from);
  answer.missing = request.to != self_ || place == nullptr || !lies_inside(request, *place) ||
                   *queued >= backlog_bytes_max;
  if (answer.missing)
    return host_.send(channel, std::move(answer));

  if (site_ != 0 && request.site == site_ && place->whole && place->where == medium::memory) {
    answer.shared = files_.locate(*place);
    answer.inode = files_.inode(*place);
    return host_.send(channel, std::move(answer));
  }
  const auto chunk = std::make_shared<queued_chunk>(queued, request.size);
  files_.read(*place, request.offset, request.size,
              [this, channel, answer, chunk](bulk payload) mutable {
                answer.missing = payload.bytes.empty();
                if (answer.missing)
                  return host_.send(channel, std::move(answer));
                chunk->bytes = std::move(payload.owner);
                host_.send_bulk(channel, std::move(answer), {chunk, payload.bytes});
              });
}

std::shared_ptr<chunk_server::backlog> chunk_server::backlog_of(peer_id puller) {
  if (auto known = backlogs_[puller].lock())
    return known;
  std::erase_if(backlogs_, [](const auto& entry) { return entry.second.expired(); });
  auto fresh = std::make_shared<backlog>(0);
  backlogs_[puller] = fresh;
  return fresh;
}

} // namespace roost::store
