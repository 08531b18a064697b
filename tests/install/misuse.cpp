// Compiles as it stands. Each macro swaps one line for a mistake that the compiler must explain.

#include <roost/roost.hpp>

#include <string>
#include <string_view>

long square(long n);
std::string name_of(long n);
#ifdef VIEW_AS_RESULT
std::string_view first_word(std::string_view text);
#else
std::string first_word(std::string_view text);
#endif
ROOST_TASK(square);
ROOST_TASK(name_of);
ROOST_TASK(first_word);

struct counter {
  long add(long amount) { return total += amount; }
#ifndef NO_SAVE
  [[nodiscard]] long save() const { return total; }
#endif
#if defined(WRONG_RESTORE)
  void restore(const std::string& saved);
#elif !defined(NO_RESTORE)
  void restore(long saved) { total = saved; }
#endif
  long total = 0;
};
ROOST_ACTOR(counter, add);

void spawn_counter(const roost::client& client) {
  static_cast<void>(client.spawn<counter>());
}

bool is_cancelled(const roost::client& client) {
#if defined(WRONG_TYPE)
  const auto task = client.submit(square, std::string{"three"});
#elif defined(WRONG_COUNT)
  const auto task = client.submit(square, 3L, 4L);
#elif defined(WRONG_FUTURE)
  const auto task = client.submit(square, client.submit(name_of, 3L));
#else
  const auto task = client.submit(square, client.submit(square, 3L));
#endif

#ifdef ERROR_OF_TEMPORARY
  return task.result().error_if<roost::cancelled>() != nullptr;
#else
  const auto result = task.result();
  return result.error_if<roost::cancelled>() != nullptr;
#endif
}
