#pragma once

#include <filesystem>
#include <optional>

namespace laggard {

/// Ranks beyond this are taken for damage.
inline constexpr int kMostRanks = 1 << 24;

/// The rank that a file's name or its folder's states: "rank-3.json", "Rank 3", "worker3", "workerlog.3".
std::optional<int> rank_from_path(const std::filesystem::path& path);

}  // namespace laggard
