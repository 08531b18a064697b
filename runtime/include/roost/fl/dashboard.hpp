#pragma once

#include <memory>
#include <string>

namespace roost::fl {

/// Serves a live page of the run in a link's directory, until its last copy is gone.
class dashboard {
public:
  /// `address` is `HOST:PORT`; by default, any port of 127.0.0.1. Throws roost::error.
  explicit dashboard(const std::string& directory, const std::string& address = {});

  /// With its token.
  [[nodiscard]] const std::string& link() const;

private:
  struct server;
  std::shared_ptr<server> server_;
};

} // namespace roost::fl
