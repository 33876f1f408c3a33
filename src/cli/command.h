#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace laggard {

enum ExitStatus : std::uint8_t { kDone = 0, kCheckFailed = 1, kUnusable = 2 };

/// A subcommand, described as data: parsing, help and shell completion all come from it, and only one
/// source file pays for compiling CLI11.
struct Command {
  using Target =
      std::variant<bool*, std::string*, std::int64_t*, double*, std::optional<std::string>*,
                   std::optional<std::int64_t>*, std::optional<double>*, std::vector<std::string>*>;

  struct Option {
    /// "-o,--output", or "PATH" for a positional. A bool is a flag; a list is a repeatable option, or a
    /// positional that takes the rest (all that follows "--" too). "-of" works as a short name.
    std::string names;
    /// Holds the default. Must live as long as `run`, which usually owns it through a shared_ptr.
    Target target;
    std::string help;
    /// Names the value in the help: "DIR".
    std::string value_name = {};
    bool required = false;
  };

  std::string name;
  std::string summary;
  std::vector<Option> options;
  /// Whole command lines, shown in the help.
  std::vector<std::string> examples;
  /// Returns the exit status, or throws Error.
  std::function<int()> run;
  /// Warn about unknown options instead of refusing them, as a replaced tool does.
  bool tolerate_unknown = false;
};

/// Parses the command line, runs the chosen command and reports its errors. Returns the exit status.
int dispatch(const std::string& program, std::vector<Command> commands, int argc, char** argv);

}  // namespace laggard
