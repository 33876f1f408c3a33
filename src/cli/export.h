#pragma once

#include "cli/command.h"

namespace laggard {

Command export_command();

}  // namespace laggard
