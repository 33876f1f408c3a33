#pragma once

#include "cli/command.h"

namespace laggard {

Command masking_command();

}  // namespace laggard
