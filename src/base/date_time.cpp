#include "base/date_time.h"

#include <fmt/format.h>

#include <chrono>

namespace laggard {
namespace {

/// Takes the pieces of a date from the front of a text.
struct DateCursor {
  std::string_view rest;

  bool at_digit(std::size_t index = 0) const {
    return index < rest.size() && rest[index] >= '0' && rest[index] <= '9';
  }

  bool take(std::string_view word) {
    if (!rest.starts_with(word)) return false;
    rest.remove_prefix(word.size());
    return true;
  }

  bool take_any(std::string_view characters) {
    if (rest.empty() || characters.find(rest.front()) == std::string_view::npos) return false;
    rest.remove_prefix(1);
    return true;
  }

  bool take_number(int& value, int fewest, int most) {
    int digits = 0;
    for (value = 0; digits < most && at_digit(); ++digits) {
      value = value * 10 + (rest.front() - '0');
      rest.remove_prefix(1);
    }
    return digits >= fewest;
  }

  std::optional<Nanos> take_day() {
    int year = 0;
    int month = 0;
    int day = 0;
    const bool read = at_digit(2) && at_digit(1)
                          ? take_number(year, 4, 4) && take_any("-/") && take_number(month, 1, 2) &&
                                take_any("-/") && take_number(day, 1, 2)
                          : take_number(day, 1, 2) && take(".") && take_number(month, 1, 2) && take(".") &&
                                take_number(year, 4, 4);
    const auto date = std::chrono::year(year) / month / day;
    if (!read || !date.ok() || year < 1970 || year > 2095) return std::nullopt;
    return std::chrono::sys_days(date).time_since_epoch().count() * 86'400 * kSecond;
  }

  Nanos take_fraction() {
    if (!at_digit(1) || !take_any(".,")) return 0;
    Nanos fraction = 0;
    for (Nanos unit = kSecond / 10; at_digit(); unit /= 10) {
      fraction += unit * (rest.front() - '0');
      rest.remove_prefix(1);
    }
    return fraction;
  }

  std::optional<Nanos> take_time_of_day() {
    int hour = 0;
    int minute = 0;
    int second = 0;
    if (!take_number(hour, 1, 2) || !take(":") || !take_number(minute, 2, 2)) return std::nullopt;
    const bool has_seconds = at_digit(1) && take(":");
    if (has_seconds && !take_number(second, 2, 2)) return std::nullopt;
    const Nanos fraction = has_seconds ? take_fraction() : 0;
    if (take(" AM")) {
      hour %= 12;
    } else if (take(" PM")) {
      hour = hour % 12 + 12;
    }
    if (hour > 23 || minute > 59 || second > 60) return std::nullopt;
    return (hour * 3600 + minute * 60 + second) * kSecond + fraction;
  }

  /// How far the stated zone is ahead of UTC.
  Nanos take_zone() {
    if (take_any("Zz")) return 0;
    if (!take(" UTC")) take(" GMT");
    DateCursor zone = *this;
    zone.take(" ");
    const int sign = zone.rest.starts_with('-') ? -1 : 1;
    int hours = 0;
    int minutes = 0;
    if (!zone.take_any("+-") || !zone.take_number(hours, 2, 2) || hours > 14) return 0;
    if (zone.at_digit(1)) zone.take(":");
    zone.take_number(minutes, 0, 2);
    *this = zone;
    return sign * (hours * 3600 + minutes * 60) * kSecond;
  }
};

}  // namespace

std::optional<Nanos> take_date_time(std::string_view& text) {
  DateCursor cursor{text};
  const std::optional<Nanos> day = cursor.take_day();
  if (!day || !cursor.take_any("Tt _")) return std::nullopt;
  const std::optional<Nanos> time = cursor.take_time_of_day();
  if (!time) return std::nullopt;
  const Nanos zone = cursor.take_zone();
  text = cursor.rest;
  return *day + *time - zone;
}

std::optional<Nanos> parse_date_time(std::string_view text) {
  const std::optional<Nanos> time = take_date_time(text);
  return text.empty() ? time : std::nullopt;
}

std::optional<Nanos> find_date_time(std::string_view line, std::size_t reach) {
  const DateCursor whole{line};
  for (std::size_t start = 0; start < std::min(reach, line.size()); ++start) {
    if (!whole.at_digit(start) || (start > 0 && whole.at_digit(start - 1))) continue;
    std::string_view rest = line.substr(start);
    if (const std::optional<Nanos> time = take_date_time(rest)) return time;
  }
  return std::nullopt;
}

std::string format_date_time(Nanos time) {
  using namespace std::chrono;
  const auto moment = floor<seconds>(sys_time<nanoseconds>(nanoseconds(time)));
  const auto midnight = floor<days>(moment);
  const year_month_day date(midnight);
  const hh_mm_ss clock(moment - midnight);
  return fmt::format("{}-{:02}-{:02} {:02}:{:02}:{:02}", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     clock.hours().count(), clock.minutes().count(), clock.seconds().count());
}

}  // namespace laggard
