#include <roost/fl/dashboard.hpp>

#include "actors/channel/dashboard_process.hpp"

#include <filesystem>

namespace roost::fl {

struct dashboard::server {
  server(const std::string& directory, const std::string& address)
      : process{address, ""}, lifeline{process.launch(std::filesystem::absolute(directory))} {}

  dashboard_process process;
  os::descriptor lifeline;
};

dashboard::dashboard(const std::string& directory, const std::string& address)
    : server_{std::make_shared<server>(directory.empty() ? "." : directory, address)} {}

const std::string& dashboard::link() const {
  return server_->process.link();
}

} // namespace roost::fl
