#include "base/rank_name.h"

#include <charconv>
#include <string>
#include <string_view>

#include "base/text.h"

namespace laggard {
namespace {

std::optional<int> number_after(const std::string& name, std::string_view word) {
  for (std::size_t at = name.find(word); at != std::string::npos; at = name.find(word, at + 1)) {
    const std::string_view before = std::string_view(name).substr(0, at);
    if (before.ends_with("local_") || before.ends_with("local-") || before.ends_with("local")) continue;
    std::size_t digits = at + word.size();
    if (digits < name.size() && contains("-_ =.", std::string_view(name).substr(digits, 1))) ++digits;
    unsigned number = 0;
    const auto parsed = std::from_chars(name.data() + digits, name.data() + name.size(), number);
    if (parsed.ec == std::errc() && number < kMostRanks) return static_cast<int>(number);
  }
  return std::nullopt;
}

}  // namespace

std::optional<int> rank_from_path(const std::filesystem::path& path) {
  const std::string name = lowercase(path.filename().string());
  if (const auto rank = number_after(name, "rank")) return rank;
  if (const auto rank = number_after(name, "workerlog")) return rank;
  const std::string folder = lowercase(path.parent_path().filename().string());
  if (const auto rank = folder.starts_with("rank") ? number_after(folder, "rank") : std::nullopt) return rank;
  return name.starts_with("worker") ? number_after(name, "worker") : std::nullopt;
}

}  // namespace laggard
