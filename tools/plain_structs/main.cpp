// A Cap'n Proto compiler plugin that keeps the schemas the only description of the protocol. For
// NAME.capnp it writes NAME.hpp, with one plain struct for each of the schema's, and NAME.cpp, with
// the conversions. The rules are in messages/wire/common.capnp.

#include <capnp/schema-loader.h>
#include <capnp/serialize.h>

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <unistd.h>
#include <vector>

namespace {

using capnp::schema::Type;

constexpr std::uint64_t root_annotation = 0xd0a5c1b7e3f24a61;
constexpr std::uint64_t ordered_annotation = 0xb41f6c0e92d7a358;
constexpr std::uint64_t conversation_annotation = 0xc85e1f7a3b90d426;

bool is_annotated(capnp::Schema schema, std::uint64_t id) {
  for (const auto annotation : schema.getProto().getAnnotations())
    if (annotation.getId() == id)
      return true;
  return false;
}

std::string snake_case(const std::string& name) {
  std::string out;
  for (const char c : name) {
    if (std::isupper(c) != 0 && !out.empty())
      out += '_';
    out += static_cast<char>(std::tolower(c));
  }
  return out;
}

std::string capitalised(std::string name) {
  name[0] = static_cast<char>(std::toupper(name[0]));
  return name;
}

std::string plain_name(capnp::Schema schema) {
  const std::string name = schema.getShortDisplayName();
  if (name == "Id")
    return "roost::object_id";
  if (name == "Failure")
    return "roost::error";
  return "wire::" + snake_case(name);
}

std::string plain_type(capnp::Type type) {
  switch (type.which()) {
  case Type::BOOL:
    return "bool";
  case Type::INT32:
    return "std::int32_t";
  case Type::INT64:
    return "std::int64_t";
  case Type::UINT32:
    return "std::uint32_t";
  case Type::UINT64:
    return "std::uint64_t";
  case Type::FLOAT64:
    return "double";
  case Type::TEXT:
  case Type::DATA:
    return "std::string";
  case Type::LIST:
    return "std::vector<" + plain_type(type.asList().getElementType()) + ">";
  case Type::ENUM:
    return plain_name(type.asEnum());
  case Type::STRUCT:
    return plain_name(type.asStruct());
  default:
    throw std::runtime_error("a field's type has no plain counterpart");
  }
}

/// How flat_writer is to lay it out.
std::string form_of(capnp::Type type) {
  if (type.isStruct()) {
    const auto layout = type.asStruct().getProto().getStruct();
    return "as_struct{" + std::to_string(layout.getDataWordCount()) + ", " +
           std::to_string(layout.getPointerCount()) + "}";
  }
  if (type.isList()) {
    const auto element = form_of(type.asList().getElementType());
    return "as_list<decltype(" + element + ")>{" + element + "}";
  }
  return type.isText() ? "as_text{}" : type.isData() ? "as_data{}" : "as_number{}";
}

/// The address of a field that is a pointer.
std::string pointer_to(capnp::StructSchema::Field field) {
  const auto words = field.getContainingStruct().getProto().getStruct().getDataWordCount();
  return "at + " + std::to_string(8 * (words + field.getProto().getSlot().getOffset()));
}

/// The statement that sets a field which is no pointer. Its offset counts in its own size.
std::string setting_of(capnp::StructSchema::Field field, const std::string& value) {
  const auto offset = field.getProto().getSlot().getOffset();
  if (field.getType().isBool())
    return "set_bit(at + " + std::to_string(offset / 8) + ", " + std::to_string(offset % 8) + ", " +
           value + ");";
  return "set(at + " + std::to_string(offset) + " * sizeof " + value + ", " + value + ");";
}

/// The statements of a struct's conversions.
struct conversions {
  std::ostringstream sums;
  std::ostringstream writes;
  std::ostringstream reads;
};

class generator {
public:
  void add(capnp::Schema schema) {
    name_ = snake_case(schema.getShortDisplayName());
    schema_name_ = "schema::" + std::string{schema.getShortDisplayName()};
    if (schema.getProto().isEnum())
      add_enum(schema.asEnum());
    else if (is_annotated(schema, conversation_annotation))
      conversations_.push_back(schema.asStruct());
    else if (schema.asStruct().getUnionFields().size() > 0)
      add_union(schema.asStruct());
    else
      add_struct(schema.asStruct());
    if (is_annotated(schema, root_annotation))
      add_root(schema.asStruct());
  }

  void save(const std::string& stem) {
    if (!conversations_.empty())
      add_conversations();
    std::ofstream{stem + ".hpp"} << "// Generated from " << stem << ".capnp.\n#pragma once\n"
                                 << "#include \"messages/wire/codec.hpp\"\n"
                                 << includes_ << "namespace roost::wire {\n"
                                 << header_.str() << "}\n";
    std::ofstream{stem + ".cpp"} << "#include \"" << stem << ".hpp\"\n#include \"" << stem
                                 << ".capnp.h\"\n#include \"messages/wire/conversion.hpp\"\n"
                                 << "#include \"messages/wire/flat_writer.hpp\"\n"
                                 << "namespace roost::wire {\n"
                                 << source_.str() << "}\n";
  }

private:
  /// A type of another schema brings that one's header, and its conversions are declared.
  void note_import(capnp::Type type, capnp::Schema user) {
    if (type.isList())
      return note_import(type.asList().getElementType(), user);
    if (!type.isStruct() && !type.isEnum())
      return;
    const capnp::Schema used = type.isStruct() ? capnp::Schema{type.asStruct()} : type.asEnum();
    if (used.getProto().getScopeId() == user.getProto().getScopeId() ||
        !plain_name(used).starts_with("wire::"))
      return;
    const std::string path = used.getProto().getDisplayName();
    const auto line = "#include \"" + path.substr(0, path.rfind(".capnp")) + ".hpp\"\n";
    if (includes_.find(line) == std::string::npos)
      includes_ += line;
    if (type.isStruct())
      source_ << "std::size_t words_beyond(const " << plain_name(used) << "&);\n"
              << "void fill(flat_writer&, char*, const " << plain_name(used) << "&);\n"
              << "void read(const schema::" << used.getShortDisplayName().cStr() << "::Reader&, "
              << plain_name(used) << "&);\n";
  }

  void add_enum(capnp::EnumSchema schema) {
    header_ << "enum class " << name_ << " : std::uint16_t {";
    for (const auto value : schema.getEnumerants())
      header_ << snake_case(value.getProto().getName()) << ", ";
    header_ << "};\n";
  }

  void add_struct(capnp::StructSchema schema) {
    conversions all;
    auto& [sums, writes, reads] = all;
    header_ << "struct " << name_ << " {\n";
    reads << "  [[maybe_unused]] const set_pointers pointers{r};\n";
    for (const auto field : schema.getFields()) {
      const std::string member = snake_case(field.getProto().getName());
      const std::string accessor = capitalised(field.getProto().getName());
      const auto type = field.getType();
      if (field.getProto().getSlot().getHadExplicitDefault())
        throw std::runtime_error("a field's default must be zero");
      note_import(type, schema);
      header_ << "  " << plain_type(type) << ' ' << member << "{};\n";
      if (type.isStruct() || type.isList() || type.isText() || type.isData()) {
        sums << "  if (present(x." << member << ")) sum += words_of(" << form_of(type) << ", x."
             << member << ");\n";
        writes << "  if (present(x." << member << ")) to.put(" << pointer_to(field) << ", "
               << form_of(type) << ", x." << member << ");\n";
        reads << "  if (pointers.has(" << field.getProto().getSlot().getOffset() << ")) read(r.get"
              << accessor << "(), x." << member << ");\n";
      } else {
        writes << "  " << setting_of(field, "x." + member) << '\n';
        reads << "  x." << member << " = static_cast<" << plain_type(type) << ">(r.get" << accessor
              << "());\n";
      }
    }
    header_ << "  bool operator==(const wire::" << name_ << "&) const = default;\n";
    if (is_annotated(schema, ordered_annotation))
      header_ << "  auto operator<=>(const wire::" << name_ << "&) const = default;\n";
    header_ << "};\n";
    add_conversions(all);
  }

  void add_union(capnp::StructSchema schema) {
    conversions all;
    auto& [sums, writes, reads] = all;
    const auto tag = 2 * schema.getProto().getStruct().getDiscriminantOffset();
    sums << "  switch (x.index()) {\n";
    writes << "  set(at + " << tag << ", static_cast<std::uint16_t>(x.index()));\n"
           << "  switch (x.index()) {\n";
    reads << "  switch (static_cast<int>(r.which())) {\n";
    header_ << "struct " << name_ << " : std::variant<";
    for (const auto field : schema.getUnionFields()) {
      const auto index = field.getProto().getDiscriminantValue();
      const std::string accessor = capitalised(field.getProto().getName());
      if (field.getType().isVoid()) {
        header_ << "std::monostate";
        continue;
      }
      note_import(field.getType(), schema);
      header_ << ", " << plain_type(field.getType());
      const auto member = form_of(field.getType()) + ", std::get<" + std::to_string(index) + ">(x)";
      sums << "  case " << index << ": sum = words_of(" << member << "); break;\n";
      writes << "  case " << index << ": to.put(" << pointer_to(field) << ", " << member
             << "); break;\n";
      reads << "  case " << index << ": read(r.get" << accessor << "(), x.emplace<" << index
            << ">()); break;\n";
    }
    end_variant();
    for (auto* each : {&sums, &writes, &reads})
      *each << "  }\n";
    add_conversions(all);
  }

  /// The special members are out of line, or every file that moves a variant would compile the
  /// moves of all its members.
  void end_variant() {
    header_ << "> {\n  using variant::variant;\n";
    for (const auto& [result, signature] : special_members()) {
      header_ << "  " << result << signature << ";\n";
      source_ << result << name_ << "::" << signature << " = default;\n";
    }
    header_ << "};\n";
  }

  void add_conversations() {
    std::vector<capnp::Type> members;
    for (const auto schema : conversations_)
      for (const auto field : schema.getUnionFields())
        if (const auto type = field.getType();
            !type.isVoid() && std::ranges::find(members, type) == members.end()) {
          note_import(type, schema);
          members.push_back(type);
        }
    add_message(members);
    std::string all;
    for (const auto schema : conversations_)
      all += '&' + add_conversation(schema, members) + ", ";
    header_ << "inline constexpr const conversation* conversations[] = {" << all << "};\n";
  }

  /// The variant in which a process holds a message of any conversation.
  void add_message(const std::vector<capnp::Type>& members) {
    std::ostringstream sums;
    std::ostringstream writes;
    name_ = "message";
    header_ << "struct message : std::variant<std::monostate";
    for (std::size_t index = 0; const auto type : members) {
      const auto member = form_of(type) + ", std::get<" + std::to_string(++index) + ">(x)";
      header_ << ", " << plain_type(type);
      sums << "  case " << index << ": return words_of(" << member << ");\n";
      writes << "  case " << index << ": return to.put(pointer, " << member << ");\n";
    }
    end_variant();
    source_ << "std::size_t words_of_member(const message& x) {\n  switch (x.index()) {\n"
            << sums.str() << "  }\n  return 0;\n}\n"
            << "void put_member(flat_writer& to, char* pointer, const message& x) {\n"
            << "  switch (x.index()) {\n"
            << writes.str() << "  }\n}\n";
  }

  /// Returns the name of its constant.
  std::string add_conversation(capnp::StructSchema schema,
                               const std::vector<capnp::Type>& members) {
    auto name = snake_case(schema.getShortDisplayName());
    const auto its_schema = "schema::" + std::string{schema.getShortDisplayName()};
    std::ostringstream tags;
    std::ostringstream reads;
    for (const auto field : schema.getUnionFields()) {
      if (field.getType().isVoid())
        continue;
      const auto index = 1 + (std::ranges::find(members, field.getType()) - members.begin());
      const auto tag = field.getProto().getDiscriminantValue();
      tags << "  case " << index << ": return " << tag << ";\n";
      reads << "  case " << tag << ": read(r.get" << capitalised(field.getProto().getName())
            << "(), x.emplace<" << index << ">()); return true;\n";
    }
    header_ << "extern const conversation " << name << ";\n";
    source_ << "std::uint16_t tag_in_" << name << "(const message& x) {\n  switch (x.index()) {\n"
            << tags.str() << "  }\n  return 0;\n}\n"
            << "bool read_member(const " << its_schema << "::Reader& r, message& x) {\n"
            << "  switch (static_cast<int>(r.which())) {\n"
            << reads.str() << "  }\n  return false;\n}\n"
            << "const conversation " << name << "{tag_in_" << name << ", decode_batch<"
            << its_schema << ", message>, capnp::Schema::from<" << its_schema << ">};\n";
    return name;
  }

  [[nodiscard]] std::vector<std::pair<std::string, std::string>> special_members() const {
    const auto copied = "(const " + name_ + "&)";
    const auto moved = "(" + name_ + "&&) noexcept";
    return {{"", name_ + "()"},
            {"", name_ + copied},
            {"", name_ + moved},
            {name_ + "& ", "operator=" + copied},
            {name_ + "& ", "operator=" + moved},
            {"", "~" + name_ + "()"}};
  }

  void add_conversions(const conversions& all) {
    const auto value = "[[maybe_unused]] " + name_ + "& x) {\n";
    const auto constant = "[[maybe_unused]] const " + name_ + "& x) {\n";
    source_ << "std::size_t words_beyond(" << constant << "  std::size_t sum = 0;\n"
            << all.sums.str() << "  return sum;\n}\n"
            << "void fill([[maybe_unused]] flat_writer& to, [[maybe_unused]] char* at, " << constant
            << all.writes.str() << "}\n"
            << "void read([[maybe_unused]] const " << schema_name_ << "::Reader& r, " << value
            << all.reads.str() << "}\n";
  }

  void add_root(capnp::StructSchema schema) {
    const std::string encode = "void encode(const " + name_ + "& x, std::string& out)";
    const std::string parameters = "(std::string_view bytes, " + name_ + "& x)";
    header_ << encode << ";\n[[nodiscard]] bool decode" << parameters << ";\n";
    source_ << encode << " { flat_writer::append(" << form_of(schema) << ", x, out); }\n"
            << "bool decode" << parameters << " { return decode_root<" << schema_name_
            << ">(bytes, x); }\n";
  }

  std::vector<capnp::StructSchema> conversations_;
  std::string name_;
  std::string schema_name_;
  std::string includes_;
  std::ostringstream header_;
  std::ostringstream source_;
};

} // namespace

int main() { // NOLINT(bugprone-exception-escape): the compiler reports it and the build stops.
  capnp::StreamFdMessageReader input{STDIN_FILENO};
  const auto request = input.getRoot<capnp::schema::CodeGeneratorRequest>();
  capnp::SchemaLoader loader;
  for (const auto node : request.getNodes())
    loader.load(node);
  for (const auto file : request.getRequestedFiles()) {
    generator out;
    for (const auto nested : loader.get(file.getId()).getProto().getNestedNodes())
      out.add(loader.get(nested.getId()));
    const std::string name = file.getFilename();
    out.save(name.substr(0, name.rfind('.')));
  }
}
