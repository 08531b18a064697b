#include "messages/wire/flat_reader.hpp"

namespace roost::wire {

bool scan(flat_reader& from, const char* place, error& x) {
  std::string bytes;
  if (!from.get(place, as_data{}, bytes))
    return false;
  x = decode_error(bytes);
  return true;
}

} // namespace roost::wire
