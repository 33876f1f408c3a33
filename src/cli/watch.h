#pragma once

#include "cli/command.h"

namespace laggard {

Command watch_command();

}  // namespace laggard
