#include "base/folder.h"

#include <algorithm>

#include "base/byte_source.h"
#include "base/error.h"
#include "base/text.h"

namespace laggard {

std::vector<std::string> names_in(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  std::ranges::sort(names);
  return names;
}

bool is_file(const std::filesystem::path& path) {
  std::error_code error;
  return std::filesystem::is_regular_file(path, error);
}

std::string read_whole(const std::filesystem::path& path, std::size_t limit) {
  if (!is_file(path)) throw Error("there is no such file");
  const auto source = open_file(path);
  std::string content = read_up_to(*source, limit);
  if (!read_up_to(*source, 1).empty())
    throw Error("it is over the limit of " + format_bytes(static_cast<double>(limit)));
  return content;
}

}  // namespace laggard
