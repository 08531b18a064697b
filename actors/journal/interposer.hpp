#pragma once

#include "actors/channel/hub.hpp"

namespace roost::journal {

/// Sits between a broker and a role, in order to intercept their messages: the broker sees it as
/// its role, and the role as its hub. This base class forwards the calls that concern no messages.
class interposer : public role, protected hub {
protected:
  channel_id adopt(os::descriptor socket) override { return host_->adopt(std::move(socket)); }
  std::vector<std::string> listen(const std::string& address, const std::string& key) override {
    return host_->listen(address, key);
  }
  channel_id dial(dial_options options) override { return host_->dial(std::move(options)); }
  void watch(int descriptor, std::function<void()> readable) override {
    host_->watch(descriptor, std::move(readable));
  }
  void unwatch(int descriptor) override { host_->unwatch(descriptor); }
  void offload(helper who, std::function<void()> work,
               std::function<void(const error&)> done) override {
    host_->offload(who, std::move(work), std::move(done));
  }
  [[nodiscard]] std::vector<wire::helper_status> helpers() const override {
    return host_->helpers();
  }
  [[nodiscard]] time_point now() const override { return host_->now(); }
  void quit() override { host_->quit(); }

  hub* host_ = nullptr;
};

} // namespace roost::journal
