#pragma once

#include <memory>

#include "base/byte_source.h"

namespace laggard {

/// The same stream, converted to UTF-8 if it is UTF-16 (as Windows tools save text), and without a byte-order
/// mark. `source` must outlive the result.
std::unique_ptr<ByteSource> open_as_utf8(ByteSource& source);

}  // namespace laggard
