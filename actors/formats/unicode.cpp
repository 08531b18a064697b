#include "actors/formats/unicode.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <iconv.h>
#include <system_error>

namespace roost::formats {
namespace {

/// The code points of the valid start of `text`, which is removed from it.
std::u32string take_code_points(std::string_view& text) {
  transcoder decoder{"UTF-8", std::endian::native == std::endian::little ? "UTF-32LE" : "UTF-32BE"};
  const auto decoded = decoder.convert(text).text;
  std::u32string codes(decoded.size() / sizeof(char32_t), U'\0');
  std::memcpy(codes.data(), decoded.data(), decoded.size());
  return codes;
}

std::size_t utf8_size(char32_t code) {
  return 1U + (code >= 0x80 ? 1U : 0U) + (code >= 0x800 ? 1U : 0U) + (code >= 0x10000 ? 1U : 0U);
}

} // namespace

transcoder::transcoder(const char* from, const char* to) : handle_{::iconv_open(to, from)} {
  if (reinterpret_cast<std::intptr_t>(handle_) == -1)
    throw std::system_error{errno, std::generic_category(),
                            std::string{"iconv cannot convert "} + from + " to " + to};
}

transcoder::~transcoder() {
  ::iconv_close(handle_);
}

transcoder::outcome transcoder::convert(std::string_view& input) {
  outcome result;
  std::array<char, 32 << 10> buffer; // NOLINT(cppcoreguidelines-pro-type-member-init)
  for (int stop = E2BIG; stop == E2BIG && !input.empty();) {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): iconv only reads it.
    auto* from = const_cast<char*>(input.data());
    auto unread = input.size();
    auto* to = buffer.data();
    auto room = buffer.size();
    stop = ::iconv(handle_, &from, &unread, &to, &room) == static_cast<std::size_t>(-1) ? errno : 0;
    result.text.append(buffer.data(), to);
    result.met_invalid = stop == EILSEQ;
    input.remove_prefix(input.size() - unread);
  }
  return result;
}

std::vector<character> characters_of(std::string_view text) {
  std::vector<character> all;
  const auto take = [&](std::size_t size, std::optional<char32_t> code) {
    all.push_back({text.substr(0, size), code});
    text.remove_prefix(size);
  };
  while (!text.empty()) {
    auto rest = text;
    for (const auto code : take_code_points(rest))
      take(utf8_size(code), code);
    if (!rest.empty())
      take(1, std::nullopt);
  }
  return all;
}

bool is_utf8(std::string_view bytes) {
  take_code_points(bytes);
  return bytes.empty();
}

std::size_t character_boundary(std::string_view text, std::size_t at) {
  // A character has at most three bytes after its first, each of the form 10xxxxxx.
  const auto last = std::min(text.size(), at + 3);
  while (at < last && (static_cast<unsigned char>(text[at]) & 0xC0U) == 0x80U)
    ++at;
  return at;
}

} // namespace roost::formats
