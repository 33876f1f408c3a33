#pragma once

#include "cli/command.h"

namespace laggard {

Command dlio_report_command();

}  // namespace laggard
