#pragma once

#include <string_view>
#include <vector>

namespace roost::dashboard {

struct page_file {
  std::string_view name;
  std::string_view bytes;
};

/// The files of page/ and Chart.js, which the build embeds.
const std::vector<page_file>& page_files();

} // namespace roost::dashboard
