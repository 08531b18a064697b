#include "messages/wire/flat_writer.hpp"

namespace roost::wire {

std::size_t words_beyond(const error& x) {
  return words_of(as_data{}, encode_error(x));
}

void fill(flat_writer& to, char* place, const error& x) {
  to.put(place, as_data{}, encode_error(x));
}

} // namespace roost::wire
