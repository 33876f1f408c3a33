#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace laggard {

using NameId = std::uint32_t;

/// Interned byte strings with dense ids. Id 0 is the empty string.
class StringPool {
 public:
  NameId intern(std::string_view text);
  const std::string& operator[](NameId id) const { return strings_[id]; }
  std::size_t size() const { return strings_.size(); }

 private:
  void grow();

  std::vector<std::string> strings_{std::string()};
  std::vector<NameId> slots_;  // open addressing; 0 is a free slot
};

}  // namespace laggard
