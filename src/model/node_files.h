#pragma once

#include <cstdint>
#include <string_view>

// What the writers and the reader of node measurements agree on. docs/metrics.md describes both formats.
namespace laggard {

inline constexpr std::string_view kSamplesMagic = "laggard-node-samples";
inline constexpr int kSamplesVersion = 1;

/// "LGRH", in the SQLite header of the daemon's history.
inline constexpr std::int32_t kHistoryApplicationId = 0x4C475248;
inline constexpr int kHistoryVersion = 1;

}  // namespace laggard
