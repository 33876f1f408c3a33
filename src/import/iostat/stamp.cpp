#include "import/iostat/stamp.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <ctime>
#include <vector>

#include "base/folder.h"
#include "base/text.h"

namespace laggard {
namespace {

constexpr std::string_view kDigits = "0123456789";

std::vector<std::string_view> digit_runs(std::string_view text) {
  std::vector<std::string_view> runs;
  for (std::size_t at = text.find_first_of(kDigits); at < text.size(); at = text.find_first_of(kDigits, at)) {
    runs.push_back(text.substr(at, text.find_first_not_of(kDigits, at) - at));
    at += runs.back().size();
  }
  return runs;
}

int value_of_run(std::string_view run) {
  return number_between<std::int16_t>(run, "", "").value_or(INT16_MAX);
}

std::optional<Nanos> midnight(int year, int month, int day) {
  if (year < 100) year += year < 70 ? 2000 : 1900;
  if (year < 1970 || year > 2095 || month > 12 || day > 31) return std::nullopt;
  const std::chrono::year_month_day date = std::chrono::year(year) / month / day;
  if (!date.ok()) return std::nullopt;
  return std::chrono::sys_days(date).time_since_epoch().count() * kDay;
}

/// "Z", "-0500" or "+05:30".
std::optional<Nanos> zone_in(std::string_view tail) {
  if (tail == "Z") return 0;
  if (!tail.starts_with('+') && !tail.starts_with('-')) return std::nullopt;
  std::string digits(tail.substr(1));
  std::erase(digits, ':');
  const auto number = number_between<int>(digits, "", "");
  if (!number || digits.size() != 4) return std::nullopt;
  return (tail[0] == '-' ? -60 : 60) * (*number / 100 * 60 + *number % 100) * kSecond;
}

/// How badly an order fits: first by the stamps that it cannot read, then by how far its dates jump.
std::pair<std::int64_t, Nanos> misfit(std::span<const IostatStamp> stamps, DateOrder order) {
  std::int64_t unread = 0;
  Nanos jump = 0;
  std::optional<Nanos> previous;
  for (const IostatStamp& stamp : stamps) {
    const auto time = stamp.wall(order);
    if (!time) ++unread;
    if (time && previous) jump = std::max(jump, std::abs(*time - *previous));
    if (time) previous = time;
  }
  return {unread, jump};
}

}  // namespace

IostatStamp parse_iostat_stamp(std::string_view text) {
  const std::vector<std::string_view> runs = digit_runs(text);
  if (runs.size() == 1 && text.size() >= 9) {  // -U: seconds since the epoch
    const auto time = parse_seconds(text);
    return time > 0 ? IostatStamp{time, time, 0} : IostatStamp{};
  }
  if (runs.size() < 6) return {};

  int hour = value_of_run(runs[3]);
  const int minute = value_of_run(runs[4]);
  const int second = value_of_run(runs[5]);
  if (hour > 23 || minute > 59 || second > 60) return {};
  const std::string_view tail = text.substr(runs[5].data() + runs[5].size() - text.data());
  std::string half = lowercase(trim(tail));
  std::erase(half, '.');
  if (half.starts_with("am") || half.starts_with("pm")) hour = hour % 12 + (half[0] == 'p' ? 12 : 0);

  const auto at = [&](int year, int month, int day) -> std::optional<Nanos> {
    const auto date = midnight(value_of_run(runs[year]), value_of_run(runs[month]), value_of_run(runs[day]));
    return date ? std::optional(*date + ((hour * 60 + minute) * 60 + second) * kSecond) : std::nullopt;
  };
  if (runs[0].size() == 4) return {at(0, 1, 2), at(0, 1, 2), zone_in(tail)};
  // Only dates with slashes can have the month first.
  const bool slashes = contains(text, "/");
  return {slashes ? at(2, 0, 1) : at(2, 1, 0), at(2, 1, 0), zone_in(tail)};
}

std::optional<DateOrder> decide_date_order(std::span<const IostatStamp> stamps, std::optional<Nanos> near) {
  const auto month_first = misfit(stamps, DateOrder::month_first);
  const auto day_first = misfit(stamps, DateOrder::day_first);
  if (month_first != day_first)
    return month_first < day_first ? DateOrder::month_first : DateOrder::day_first;
  if (std::ranges::all_of(stamps, [](const auto& stamp) { return stamp.month_first == stamp.day_first; })) {
    return DateOrder::month_first;
  }
  for (const DateOrder order : {DateOrder::month_first, DateOrder::day_first}) {
    const auto is_near = [&](const IostatStamp& stamp) {
      return near && stamp.wall(order) && std::abs(*stamp.wall(order) - *near) <= 2 * kDay;
    };
    if (std::ranges::any_of(stamps, is_near)) return order;
  }
  return std::nullopt;
}

Nanos local_zone_at(Nanos wall) {
  const std::time_t seconds = wall / kSecond;
  std::tm fields{};
  gmtime_r(&seconds, &fields);
  fields.tm_isdst = -1;
  return std::mktime(&fields) == -1 ? 0 : fields.tm_gmtoff * kSecond;
}

}  // namespace laggard
