#pragma once

#include "actors/pool/backends/request.hpp"

#include <roost/pool.hpp>

#include <stdexcept>

namespace roost {

/// What is wrong with a configuration, and where.
struct config_fault : std::runtime_error {
  config_fault(std::string in_pool, std::string at_key, const std::string& why,
               std::optional<std::size_t> at_item = {})
      : runtime_error{why}, pool{std::move(in_pool)}, key{std::move(at_key)}, item{at_item} {}

  /// "pool 'big', cores: ..."
  [[nodiscard]] std::string message() const;

  std::string pool;
  std::string key;
  std::optional<std::size_t> item; ///< The index of the wrong item, if the value is a list.
};

/// Throws config_fault.
std::vector<pool::request> check_pools(const cluster_config& config);
/// Like `check_pools`, but throws `invalid_request`.
std::vector<pool::request> requests_of(const cluster_config& config);

/// Gives the request its nanny's flags. Its slots, memory and margin must be set.
void add_nanny_flags(const pool_options& given, pool::request& into);
/// Gives the request the words that its nanny runs under. Its GPUs and folders must be set.
void add_wrapper(const pool_options& given, pool::request& into);
/// What a nanny offers of the memory that a batch job has on its node.
std::uint64_t memory_to_offer(std::uint64_t granted);
/// Every flag of `roost nanny`.
std::vector<std::string> known_nanny_flags();

/// "there is no key 'coers'; did you mean 'cores'?"
std::string no_such(std::string_view noun, const std::string& word,
                    const std::vector<std::string>& known);

} // namespace roost
