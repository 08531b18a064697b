#pragma once

#include <string>

namespace roost::cli {

/// A file that a person saved, as `line_splitter` reads it: without a byte order mark, and with LF
/// after every line.
struct text_file {
  std::string name{}; ///< For errors.
  std::string text{};
};

/// `-` is standard input. Throws usage_error.
text_file read_text_file(const std::string& path);

} // namespace roost::cli
