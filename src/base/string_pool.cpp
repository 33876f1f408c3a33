#include "base/string_pool.h"

#include <algorithm>
#include <functional>

namespace laggard {

NameId StringPool::intern(std::string_view text) {
  if (text.empty()) return 0;
  if (strings_.size() * 2 > slots_.size()) grow();
  const std::size_t mask = slots_.size() - 1;
  std::size_t slot = std::hash<std::string_view>{}(text)&mask;
  for (; slots_[slot] != 0; slot = (slot + 1) & mask) {
    if (strings_[slots_[slot]] == text) return slots_[slot];
  }
  strings_.emplace_back(text);
  return slots_[slot] = static_cast<NameId>(strings_.size() - 1);
}

void StringPool::grow() {
  slots_.assign(std::max<std::size_t>(64, slots_.size() * 2), 0);
  const std::size_t mask = slots_.size() - 1;
  for (NameId id = 1; id < strings_.size(); ++id) {
    std::size_t slot = std::hash<std::string_view>{}(strings_[id]) & mask;
    while (slots_[slot] != 0) slot = (slot + 1) & mask;
    slots_[slot] = id;
  }
}

}  // namespace laggard
