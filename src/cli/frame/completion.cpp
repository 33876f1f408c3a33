#include "cli/frame/completion.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/error.h"
#include "base/text.h"

namespace laggard {
namespace {

std::vector<std::string_view> long_options(const Command& command) {
  std::vector<std::string_view> names{"--help"};
  for (const Command::Option& option : command.options) {
    for (const std::string_view name : split(option.names, ',')) {
      if (name.starts_with("--")) names.push_back(name);
    }
  }
  return names;
}

std::string bash_script(const std::string& program, const std::vector<Command>& commands) {
  std::string names;
  std::string cases;
  for (const Command& command : commands) {
    names += command.name + ' ';
    cases += fmt::format("      {}) choices='{}' ;;\n", command.name, fmt::join(long_options(command), " "));
  }
  return fmt::format(R"(_{0}() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} choices=
  if [[ $COMP_CWORD -eq 1 ]]; then
    choices='{1}--help --version'
  elif [[ $word == -* ]]; then
    case ${{COMP_WORDS[1]}} in
{2}    esac
  fi
  COMPREPLY=($(compgen -W "$choices" -- "$word"))
}}
complete -o default -F _{0} {0}
)",
                     program, names, cases);
}

std::string fish_script(const std::string& program, const std::vector<Command>& commands) {
  std::string script;
  for (const Command& command : commands) {
    script += fmt::format("complete -c {} -f -n __fish_use_subcommand -a {}\n", program, command.name);
    for (const std::string_view name : long_options(command)) {
      script += fmt::format("complete -c {} -n '__fish_seen_subcommand_from {}' -l {}\n", program,
                            command.name, name.substr(2));
    }
  }
  return script;
}

}  // namespace

std::string completion_script(const std::string& shell, const std::string& program,
                              const std::vector<Command>& commands) {
  if (shell == "bash") return bash_script(program, commands);
  if (shell == "zsh") return "autoload -Uz bashcompinit && bashcompinit\n" + bash_script(program, commands);
  if (shell == "fish") return fish_script(program, commands);
  throw Error(fmt::format("no completion for the shell '{}': choose bash, zsh or fish", shell));
}

}  // namespace laggard
