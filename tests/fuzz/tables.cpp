// The table of --table. One that is accepted gives a command and the cells for each of its rows.

#include "apps/roost/input/table.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "tests/fuzz/harness.hpp"

namespace roost::fuzz {

std::vector<std::string> seeds() {
  return {"a,b\n1,2\n\"x,\"\"y\n\", 3\n",
          "title\n\nA;B;\r\n0,5;x;\r\nA;B;\r\n",
          "a\tb|c\n1\t2\n",
          "a\none, two\n",
          "# a b\n1 2\n3 4\nSum 6\n",
          "\"a\"\t\"b\"\n\"1\"\t1.234,5\tx\n"};
}

void examine(std::string_view input) {
  const std::vector<std::string> pattern{"run", "{a}", "--b={b}"};
  std::optional<cli::table> rows;
  try {
    rows.emplace(cli::read_text_file(as_file(input)), pattern,
                 cli::table_options{.commas = static_cast<cli::comma_meaning>(input.size() % 4)});
  } catch (const cli::usage_error&) {
    return;
  }
  std::uint64_t index = 0;
  for (; const auto row = rows->next(); ++index)
    require(rows->arguments(pattern, *row).size() == pattern.size() &&
            rows->row_json(index).starts_with('{'));
  require(index == rows->count());
}

} // namespace roost::fuzz
