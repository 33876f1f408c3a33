#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <memory>

#include "base/error.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/frame/completion.h"

namespace laggard {
namespace {

/// CLI11 takes "-of" for "-o f".
bool is_long_with_one_dash(std::string_view name) {
  return name.size() > 2 && name[0] == '-' && name[1] != '-';
}

CLI::Option* bind_option(CLI::App& app, const std::string& names, const std::string& help, bool* flag) {
  return app.add_flag(names, *flag, help);
}

template <typename T>
CLI::Option* bind_option(CLI::App& app, const std::string& names, const std::string& help, T* value) {
  CLI::Option* option = app.add_option(names, *value, help);
  if constexpr (std::is_same_v<T, std::vector<std::string>>) {
    if (names.starts_with('-')) option->allow_extra_args(false);
  } else if (*value != T{} && !contains(help, "default")) {
    option->description(fmt::format("{} (default: {})", help, *value));
  }
  return option;
}

template <typename T>
CLI::Option* bind_option(CLI::App& app, const std::string& names, const std::string& help,
                         std::optional<T>* value) {
  return app.add_option_function<T>(
      names, [value](const T& given) { *value = given; }, help);
}

void add_options(CLI::App& app, const Command& command) {
  for (const Command::Option& option : command.options) {
    std::vector<std::string_view> names = split(option.names, ',');
    std::string help = option.help;
    for (const std::string_view name : names)
      help += is_long_with_one_dash(name) ? fmt::format(" (also {})", name) : "";
    std::erase_if(names, is_long_with_one_dash);
    const std::string joined = fmt::format("{}", fmt::join(names, ","));
    CLI::Option* added =
        std::visit([&](auto* target) { return bind_option(app, joined, help, target); }, option.target);
    added->type_name(option.value_name)->required(option.required);
  }
  app.allow_extras(command.tolerate_unknown);
  app.footer(fmt::format("Example{}:\n  {}", command.examples.size() == 1 ? "" : "s",
                         fmt::join(command.examples, "\n  ")));
}

void spell_out_one_dash_names(const Command& command, std::vector<std::string>& arguments) {
  for (const Command::Option& option : command.options) {
    const std::vector<std::string_view> names = split(option.names, ',');
    for (const std::string_view name : names) {
      if (is_long_with_one_dash(name))
        std::replace(arguments.begin(), std::ranges::find(arguments, "--"), std::string(name),
                     std::string(names.back()));
    }
  }
}

/// Removes what follows "--" and returns it: it is never parsed, since it may be another program's command
/// line.
std::vector<std::string> take_trailing(std::vector<std::string>& arguments) {
  const auto dashes = std::ranges::find(arguments, "--");
  std::vector<std::string> trailing(dashes == arguments.end() ? dashes : dashes + 1, arguments.end());
  arguments.erase(dashes, arguments.end());
  return trailing;
}

Command::Option* list_positional(Command& command) {
  const auto found = std::ranges::find_if(command.options, [](const Command::Option& option) {
    return !option.names.starts_with('-') && std::holds_alternative<std::vector<std::string>*>(option.target);
  });
  return found == command.options.end() ? nullptr : &*found;
}

int report_parse_error(const CLI::App& app, const CLI::ParseError& error) {
  if (error.get_exit_code() == 0) return app.exit(error);
  fmt::print(stderr, "{0}: {1}\nSee '{0} --help'.\n", app.get_name(), printable(error.what()));
  return kUnusable;
}

int run_command(const std::string& program, Command& command, std::vector<std::string> arguments) {
  Command::Option* list = list_positional(command);
  const std::vector<std::string> trailing =
      list == nullptr ? std::vector<std::string>() : take_trailing(arguments);
  if (!trailing.empty()) list->required = false;
  spell_out_one_dash_names(command, arguments);

  CLI::App app(command.summary, program + ' ' + command.name);
  add_options(app, command);
  std::ranges::reverse(arguments);
  try {
    app.parse(arguments);
  } catch (const CLI::ParseError& error) {
    return report_parse_error(app, error);
  }
  if (!trailing.empty())
    std::ranges::copy(trailing, std::back_inserter(*std::get<std::vector<std::string>*>(list->target)));
  if (!app.remaining().empty())
    fmt::print(stderr, "warning: ignored {}\n",
               printable(fmt::format("{}", fmt::join(app.remaining(), " "))));
  return command.run();
}

std::string overview(const std::string& program, const std::vector<Command>& commands) {
  std::string text = fmt::format(
      "Tells why a distributed training job is slow.\nUsage: {} COMMAND [OPTIONS]\n\nCommands:\n", program);
  for (const Command& command : commands) text += fmt::format("  {:<13}{}\n", command.name, command.summary);
  return text + fmt::format(
                    "\nExample:\n  {1}\n\n'{0} COMMAND --help' describes a command, and '{0} --version' "
                    "gives the version.\n",
                    program, commands.front().examples.front());
}

Command completion_command(const std::string& program, const std::vector<Command>& commands) {
  const auto shell = std::make_shared<std::string>();
  return {.name = "completion",
          .summary = "Print a shell's completion script",
          .options = {{"SHELL", shell.get(), "bash, zsh or fish", "", true}},
          .examples = {fmt::format("source <({} completion bash)", program)},
          .run = [shell, &program, &commands] {
            fmt::print("{}", completion_script(*shell, program, commands));
            return kDone;
          }};
}

int choose_and_run(const std::string& program, std::vector<Command>& commands,
                   const std::vector<std::string>& arguments) {
  if (arguments.empty()) {
    fmt::print(stderr, "{}", overview(program, commands));
    return kUnusable;
  }
  const std::string& first = arguments.front();
  if (first == "--help" || first == "-h" || first == "help" || first == "--version") {
    fmt::print("{}", first == "--version" ? program + " " LAGGARD_VERSION "\n" : overview(program, commands));
    return kDone;
  }
  const auto command = std::ranges::find(commands, first, &Command::name);
  if (command == commands.end())
    throw Error(fmt::format("'{}' is not a command; see '{} --help'", first, program));
  return run_command(program, *command, {arguments.begin() + 1, arguments.end()});
}

}  // namespace

int dispatch(const std::string& program, std::vector<Command> commands, int argc, char** argv) {
  commands.push_back(completion_command(program, commands));
  std::string failure;
  try {
    const int status = choose_and_run(program, commands, {argv + 1, argv + argc});
    if (std::fflush(stdout) != 0) throw Error("cannot write to standard output");
    return status;
  } catch (const std::bad_alloc&) {
    failure = "out of memory";
  } catch (const std::exception& error) {
    failure = error.what();
  }
  std::fprintf(stderr, "%s: ", program.c_str());
  for (const std::string_view line : split(failure, '\n'))
    std::fprintf(stderr, "%s\n", printable(line).c_str());
  return kUnusable;
}

}  // namespace laggard
