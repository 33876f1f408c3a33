#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace laggard {

std::string lowercase(std::string_view text);
std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// Replaces each byte that is not part of valid UTF-8 with U+FFFD.
std::string valid_utf8(std::string_view bytes);
/// Safe for a terminal: valid UTF-8, with control and direction-override characters written as escapes.
std::string printable(std::string_view bytes);
/// Cuts to `limit` bytes at a character boundary, and marks the cut with "...".
std::string abbreviate(std::string_view text, std::size_t limit);

/// "850 us", "4.2 ms", "206 ms", "46.6 s", "12 min".
std::string format_duration(double nanoseconds);
/// "512 B", "4.0 KiB", "109 GiB".
std::string format_bytes(double bytes);
/// 0.332 is "33%", 0.042 is "4.2%".
std::string format_percent(double fraction);
/// "1 rank", "8 ranks".
std::string count_of(std::int64_t count, std::string_view noun);
/// Sorted ranks as "rank 2" or "ranks 0, 4-7", cut short with "and 90 more" after a few runs.
std::string format_ranks(std::span<const int> ranks);

struct RankRun {
  int first = 0;
  int last = 0;
};

/// The same for ascending runs that do not touch, however long they are.
std::string format_rank_runs(std::span<const RankRun> runs);
/// The text with its first letter in upper case.
std::string capitalised(std::string text);

}  // namespace laggard
