#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "base/time.h"

// A "wall time" is what a local clock showed, counted as if it were UTC.

namespace laggard {

enum class DateOrder : std::uint8_t { month_first, day_first };

/// A time stamp in any locale's form. A reading that makes no valid date is empty.
struct IostatStamp {
  std::optional<Nanos> month_first;
  std::optional<Nanos> day_first;
  /// How far the wall time is ahead of UTC, if the stamp says.
  std::optional<Nanos> zone;

  std::optional<Nanos> wall(DateOrder order) const {
    return order == DateOrder::month_first ? month_first : day_first;
  }
};

IostatStamp parse_iostat_stamp(std::string_view text);

/// The order that makes valid and steadily rising dates or, failing that, dates within two days of `near`.
/// Empty if the two orders differ and nothing tells them apart.
std::optional<DateOrder> decide_date_order(std::span<const IostatStamp> stamps, std::optional<Nanos> near);

/// How far this machine's clock is ahead of UTC at that wall time.
Nanos local_zone_at(Nanos wall);

}  // namespace laggard
