#pragma once

#include "actors/os/descriptor.hpp"

#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace roost::cli {

/// The disk did not take, or give back, what waits on it. The text is for the user.
class spool_error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// `TMPDIR`; else /tmp, or /var/tmp where /tmp is memory.
std::string spool_directory();

/// A sparse file without a name, so that nothing is left however the process ends. The first write
/// makes it.
class spool_file {
public:
  explicit spool_file(std::string directory) : directory_{std::move(directory)} {}

  /// Throws spool_error.
  void write(std::uint64_t offset, std::string_view bytes);
  /// What was never written reads as zeros. Throws spool_error.
  void read(std::uint64_t offset, std::span<char> into) const;
  /// Gives the range's space back, if the file system can.
  void discard(std::uint64_t offset, std::uint64_t size) const;
  /// Gives all space back.
  void clear() { file_.reset(); }

private:
  [[noreturn]] void fail(int code) const;

  std::string directory_;
  os::descriptor file_;
};

} // namespace roost::cli
