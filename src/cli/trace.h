#pragma once

#include "cli/command.h"

namespace laggard {

Command trace_command();

}  // namespace laggard
