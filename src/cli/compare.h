#pragma once

#include "cli/command.h"

namespace laggard {

Command compare_command();

}  // namespace laggard
