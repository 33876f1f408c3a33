#pragma once

namespace laggard {

struct Program {};

}  // namespace laggard
