#include "actors/nanny/workers/post_mortem.hpp"

#include "actors/base/log.hpp"
#include "actors/os/memory/shared_memory.hpp"

#include <algorithm>
#include <system_error>

namespace roost::nanny {

namespace {

constexpr std::chrono::seconds stack_patience{5};
constexpr std::chrono::seconds reader_patience{120};

std::vector<memory_holder> read_holders(int output) {
  constexpr std::size_t output_bytes_max = 32 << 10;
  std::string text(output_bytes_max, '\0');
  text.resize(static_cast<std::size_t>(std::max(::pread(output, text.data(), text.size(), 0), 0L)));
  const auto words = os::detail::split(text, '\0');
  const auto number = [&](std::size_t i) {
    return os::detail::leading_number(words[i]).value_or(0);
  };
  std::vector<memory_holder> all;
  for (std::size_t i = 0; i + 4 < words.size(); i += 4) {
    all.push_back({{std::string{words[i + 2]}, std::string{words[i + 3]},
                    static_cast<std::uint32_t>(number(i + 1))},
                   number(i)});
    stacks::add_source(all.back());
  }
  return all;
}

} // namespace

void post_mortem::begin(std::chrono::seconds patience) {
  ++found_->unfinished;
  give_up_at_ = std::max(give_up_at_, hub_.now() + patience);
}

void post_mortem::examine(stacks::raw_stack taken) {
  if (taken.empty() || std::exchange(has_stack_, true))
    return;
  begin(stack_patience);
  found_->stack = taken.python; // Better than nothing, should a file server hang.
  const auto resolved = std::make_shared<std::vector<stack_frame>>();
  hub_.offload(
      helper::stack_reader,
      [resolved, taken = std::move(taken)] {
        stacks::unwinder symbols;
        *resolved = stacks::resolve(taken, symbols);
        std::ranges::for_each(*resolved, stacks::add_source);
      },
      [resolved, found = found_](const error& /*failure*/) {
        found->stack = std::move(*resolved);
        --found->unfinished;
      });
}

pid_t post_mortem::examine(const memory_capture& capture) {
  try {
    reader_output_ = os::make_memory_file("roost-memory-profile", 0);
    reader_ =
        os::spawn({.program = capture.reader.at(0),
                   .arguments = capture.reader,
                   .environment = os::current_environment(),
                   .descriptors = {{0, capture.file.get()}, {1, reader_output_.get()}, {2, 2}},
                   .new_session = true});
  } catch (const std::exception& failure) {
    log::warn("nanny", "memory_profile.unread: {}", failure.what());
    return 0;
  }
  begin(reader_patience);
  hub_.watch(reader_.exit_watch.get(), [this] { reader_ended(); });
  return reader_.pid;
}

void post_mortem::reader_ended() {
  hub_.unwatch(reader_.exit_watch.get());
  reader_.exit_watch.reset();
  const auto holders = std::make_shared<std::vector<memory_holder>>();
  hub_.offload(
      helper::stack_reader,
      [holders, output = std::make_shared<os::descriptor>(std::move(reader_output_))] {
        *holders = read_holders(output->get());
      },
      [holders, found = found_](const error& /*failure*/) {
        found->holders = std::move(*holders);
        --found->unfinished;
      });
}

std::optional<time_point> post_mortem::awaited_until() const {
  return found_->unfinished > 0 && hub_.now() < give_up_at_ ? std::optional{give_up_at_}
                                                            : std::nullopt;
}

void post_mortem::conclude(death& into) {
  if (reader_.exit_watch) {
    hub_.unwatch(reader_.exit_watch.get());
    log::warn("nanny", "memory_profile.unread: reading it takes too long");
  }
  into.stack = found_->stack;
  into.holders = found_->holders;
}

} // namespace roost::nanny
