#pragma once

#include <string>
#include <vector>

#include "cli/command.h"

namespace laggard {

/// A script that completes the commands and their options in bash, zsh or fish. Throws Error for another
/// shell.
std::string completion_script(const std::string& shell, const std::string& program,
                              const std::vector<Command>& commands);

}  // namespace laggard
