// The only file that includes CLI11, which is slow to compile.

#include "apps/roost/commands/command_line.hpp"

#include "apps/roost/text/exit_status.hpp"
#include "apps/roost/text/text.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <algorithm>
#include <cstdio>

namespace roost::cli {
namespace {

class help_format : public CLI::Formatter {
public:
  explicit help_format(std::string usage) : usage_{std::move(usage)} { column_width(24); }

  std::string make_usage(const CLI::App* /*app*/, std::string /*name*/) const override {
    return "Usage: " + usage_ + "\n";
  }

private:
  std::string usage_;
};

void declare(CLI::App& app, const subcommand& what, const std::string& path) {
  app.formatter(std::make_shared<help_format>(path + ' ' + what.usage));
  app.allow_extras();
  for (const auto& flag : what.flags)
    if (flag.type.empty() && flag.name.starts_with('-'))
      app.add_flag_callback(flag.name, [&flag] { flag.take(""); }, flag.help);
    else if (auto* option = app.add_option_function<std::string>(flag.name, flag.take, flag.help)
                                ->type_name(flag.type)
                                ->envname(flag.variable);
             flag.name.starts_with('-'))
      option->multi_option_policy(CLI::MultiOptionPolicy::TakeLast)->trigger_on_parse(flag.repeats);
  for (const auto& child : what.children)
    declare(*app.add_subcommand(child.name, child.summary), child, path + ' ' + child.name);
  app.require_subcommand(0, 1);
  app.footer(what.footer); // Only now, or each child would inherit it.
}

struct choice {
  const subcommand* what;
  std::string path;

  [[nodiscard]] std::string see_help() const { return "; see '" + path + " --help'"; }
};

choice chosen_in(const CLI::App& app, const subcommand& root) {
  choice found{&root, root.name};
  for (const auto* at = &app; !at->get_subcommands().empty();) {
    at = at->get_subcommands().front();
    found.what = &*std::ranges::find(found.what->children, at->get_name(), &subcommand::name);
    found.path += ' ' + at->get_name();
  }
  return found;
}

void refuse_extra(const std::string& word, const choice& chosen) {
  if (word.starts_with('-'))
    throw usage_error{"there is no option '" + word + "'" + chosen.see_help()};
  if (!chosen.what->children.empty())
    throw usage_error{"there is no subcommand '" + word + "'" + chosen.see_help()};
  if (chosen.what->command == nullptr)
    throw usage_error{"unexpected '" + word + "'" + chosen.see_help()};
  throw usage_error{"unexpected '" + word + "'; the command goes after --, as in: " + chosen.path +
                    ' ' + chosen.what->usage};
}

int print(const std::string& text) {
  std::fputs(text.c_str(), stdout);
  return std::fflush(stdout) == 0 ? exit_success : exit_work_failed;
}

} // namespace

int dispatch(const subcommand& root, std::vector<std::string> words) {
  std::vector<std::string> command;
  // CLI11 never sees the command, so it cannot take a word of it for its own.
  if (const auto dashes = std::ranges::find(words, "--"); dashes != words.end()) {
    command.assign(dashes + 1, words.end());
    words.erase(dashes, words.end());
  }

  CLI::App app{root.summary, root.name};
  app.set_version_flag("--version", "roost " ROOST_VERSION, "Print the version and exit");
  declare(app, root, root.name);
  try {
    std::ranges::reverse(words); // CLI11 takes them from the back.
    app.parse(words);
  } catch (const CLI::CallForHelp&) {
    return print(app.help());
  } catch (const CLI::CallForVersion& version) {
    return print(std::string{version.what()} + "\n");
  } catch (const CLI::ParseError& failure) {
    auto text = printable(failure.what());
    if (const auto at = text.find(": 1 required "); at != std::string::npos)
      text = text.substr(0, at) + " needs a value" + chosen_in(app, root).see_help();
    throw usage_error{text};
  }

  const auto chosen = chosen_in(app, root);
  if (const auto extras = app.remaining(true); !extras.empty())
    refuse_extra(printable(extras.front()), chosen);
  if (chosen.what->command != nullptr)
    *chosen.what->command = std::move(command);
  else if (!command.empty())
    throw usage_error{"'" + chosen.path + "' takes no command after --; 'roost run' does"};
  if (!chosen.what->run)
    throw usage_error{"give a subcommand, as in '" + chosen.path + ' ' +
                      chosen.what->children.front().name + "'" + chosen.see_help()};
  return chosen.what->run();
}

} // namespace roost::cli
