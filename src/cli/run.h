#pragma once

#include "cli/command.h"

namespace laggard {

Command run_command();

}  // namespace laggard
