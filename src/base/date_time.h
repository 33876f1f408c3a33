#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/time.h"

namespace laggard {

/// Reads a date and time from the front of `text`, and removes it: "2025-05-01T09:06:00.25+02:00",
/// "2025/05/01 09:06:00,250", "01.05.2025 09:06". With no zone it is UTC, whatever this machine's zone.
std::optional<Nanos> take_date_time(std::string_view& text);

/// The same, where nothing may follow.
std::optional<Nanos> parse_date_time(std::string_view text);

/// The first date and time that starts within the first `reach` bytes of a log line.
std::optional<Nanos> find_date_time(std::string_view line, std::size_t reach);

/// "2025-05-01 09:06:00", in UTC.
std::string format_date_time(Nanos time);

}  // namespace laggard
