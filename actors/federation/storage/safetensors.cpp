// The format: a 64-bit length, a JSON header of that length, and the elements without gaps.

#include "actors/federation/storage/safetensors.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <bit>
#include <cstring>

namespace roost::fl {

namespace {

static_assert(std::endian::native == std::endian::little);

using json = nlohmann::json;

constexpr std::size_t length_bytes = 8;
/// Parsed, a header takes many times its size.
constexpr std::uint64_t header_bytes_max = 8 << 20;
constexpr std::size_t rank_max = 64;
constexpr const char* notes_key = "__metadata__";
constexpr const char* format_key = "roost_format";
/// In the order of roost::dtype.
constexpr auto type_names = std::to_array<std::string_view>(
    {"BOOL", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64", "F16", "BF16", "F32", "F64"});

std::vector<std::uint64_t> counts_in(const json& entry, const char* key) {
  const auto found = entry.find(key);
  if (found == entry.end() || !found->is_array() || found->size() > rank_max ||
      !std::all_of(found->begin(), found->end(),
                   [](const json& each) { return each.is_number_unsigned(); }))
    refuse("its {} is not a list of whole numbers", key);
  return found->get<std::vector<std::uint64_t>>();
}

array array_of(const json& entry, std::span<const std::byte> data,
               const std::shared_ptr<const mapped_file>& file) {
  const auto type = entry.find("dtype");
  const auto* known = type != entry.end() && type->is_string()
                          ? std::ranges::find(type_names, type->get<std::string>())
                          : type_names.end();
  if (known == type_names.end())
    refuse("its dtype is not one that Roost has");
  const auto range = counts_in(entry, "data_offsets");
  if (range.size() != 2 || range[0] > range[1] || range[1] > data.size())
    refuse("it lies outside the file, which may be cut short");
  return {static_cast<dtype>(known - type_names.begin()), counts_in(entry, "shape"),
          data.subspan(range[0], range[1] - range[0]), file};
}

/// Also gives the names in the order written, which the parser's objects forget.
json parse_header(std::string_view text, std::vector<std::string>& names) {
  auto header = json::parse(
      text,
      [&](int depth, json::parse_event_t event, const json& parsed) {
        if (depth > 3)
          refuse("its header is nested too deeply");
        if (depth == 1 && event == json::parse_event_t::key)
          names.push_back(parsed.get<std::string>());
        // Keeping nothing spares the parser a search of the whole object after each entry.
        return depth == 0;
      },
      false);
  header = json::parse(text, nullptr, false);
  if (!header.is_object() || header.size() != names.size())
    refuse("its header is not a JSON object with distinct names");
  return header;
}

std::string as_json(const std::string& name) {
  try {
    return json(name).dump();
  } catch (const json::exception&) {
    refuse("the name of a tensor is not UTF-8");
  }
}

} // namespace

tensor_file read_tensors(const path& file) {
  const auto mapped = std::make_shared<const mapped_file>(file);
  const auto bytes = mapped->bytes();
  std::uint64_t length = 0;
  if (bytes.size() >= length_bytes)
    mapped->copy(bytes.data(), std::as_writable_bytes(std::span{&length, 1}));
  if (length == 0 || length > header_bytes_max || length > bytes.size() - length_bytes)
    refuse("it does not begin with the length of a header of at most 8 MiB");
  std::string text(length, '\0');
  mapped->copy(bytes.data() + length_bytes, std::as_writable_bytes(std::span{text}));
  std::vector<std::string> names;
  const auto header = parse_header(text, names);

  tensor_file made;
  if (const auto notes = header.find(notes_key); notes != header.end() && notes->is_object())
    for (const auto& [key, value] : notes->items())
      if (value.is_string())
        made.notes[key] = value.get<std::string>();
  if (made.notes.contains(format_key))
    require_format(made.notes[format_key], file);
  const auto data = bytes.subspan(length_bytes + length);
  std::uint64_t claimed = 0;
  for (const auto& name : names) {
    if (name == notes_key)
      continue;
    try {
      claimed += (made.contents[name] = array_of(header[name], data, mapped)).bytes().size();
    } catch (const error& fault) {
      refuse("the tensor '{}': {}", name.substr(0, 200), fault.message());
    }
    if (claimed > data.size())
      refuse("its tensors overlap");
  }
  return made;
}

file_identity write_tensors(const path& file, const tensors& contents, metadata notes) {
  if (contents.contains(notes_key))
    refuse("a tensor cannot be named {}", notes_key);
  notes[format_key] = std::to_string(format_version);
  // The widest elements come first, so that every tensor is aligned without a gap.
  std::vector<std::span<const std::byte>> pieces(1);
  std::map<std::string_view, std::uint64_t> offsets;
  std::uint64_t end = 0;
  for (std::size_t width = 8; width > 0; width /= 2)
    for (const auto& [name, values] : contents)
      if (element_bytes(values.type()) == width) {
        pieces.push_back(values.bytes());
        offsets[name] = std::exchange(end, end + values.bytes().size());
      }

  auto header =
      std::string(length_bytes, '\0') + '{' + as_json(notes_key) + ':' + json(notes).dump();
  for (const auto& [name, values] : contents)
    header += fmt::format(R"(,{}:{{"dtype":"{}","shape":{},"data_offsets":[{},{}]}})",
                          as_json(name), type_names.at(static_cast<std::size_t>(values.type())),
                          json(values.shape()).dump(), offsets[name],
                          offsets[name] + values.bytes().size());
  header += '}';
  header.append(-header.size() % 8, ' ');
  const std::uint64_t length = header.size() - length_bytes;
  if (length > header_bytes_max)
    throw error{limit_exceeded{
        {}, "the size of the tensors' names and shapes in bytes", header_bytes_max, length}};
  std::memcpy(header.data(), &length, length_bytes);
  pieces.front() = std::as_bytes(std::span{header});
  return write_durably(file, pieces);
}

tensors load(const std::string& file) {
  try {
    return read_tensors(file).contents;
  } catch (const error& fault) {
    if (fault.is<invalid_request>())
      refuse("{} is not a safetensors file: {}", file, fault.message());
    throw;
  }
}

void save(const std::string& file, const tensors& model) {
  write_tensors(file, model);
}

} // namespace roost::fl
