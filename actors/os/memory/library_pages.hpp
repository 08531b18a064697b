#pragma once

#include <initializer_list>
#include <string_view>

namespace roost::os {

/// Unmaps the read-only pages of the loaded libraries whose file names start with one of the
/// prefixes; those that are used again come back by themselves. Loading a library touches most of
/// it once, and a batch system that adds up resident sizes charges each process for that.
void release_library_pages(std::initializer_list<std::string_view> prefixes);

} // namespace roost::os
