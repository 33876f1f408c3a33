#pragma once

#include "cli/command.h"

namespace laggard {

Command daemon_command();

}  // namespace laggard
