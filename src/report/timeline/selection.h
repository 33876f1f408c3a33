#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

namespace laggard {

/// Rank or step numbers as a user lists them: "0,4-7,100-".
class NumberList {
 public:
  /// Holds every number.
  NumberList() = default;
  /// Throws an Error that names `option`.
  static NumberList parse(std::string_view text, std::string_view option);

  bool everything() const { return ranges_.empty(); }
  bool contains(std::int64_t number) const;

 private:
  std::vector<std::pair<std::int64_t, std::int64_t>> ranges_;
};

struct Selection {
  NumberList ranks;
  NumberList steps;
};

}  // namespace laggard
