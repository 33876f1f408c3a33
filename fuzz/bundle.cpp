#include "bundle.h"

#include <algorithm>
#include <cctype>

#include "base/sqlite.h"
#include "base/text.h"
#include "target.h"

namespace laggard::fuzz {
namespace {

bool stays_inside(std::string_view path) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || contains("_-./:", std::string(1, c));
  };
  return !path.empty() && !path.starts_with('/') && !contains(path, "..") && std::ranges::all_of(path, plain);
}

/// Mutating SQL reaches the project's code, where mutating a database's pages would mostly reach SQLite's.
void build_database(const std::filesystem::path& path, std::string_view sql) {
  std::filesystem::create_directories(path.parent_path());
  Database database = Database::open(path);
  database.execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN");
  for (const std::string_view line : split(sql, '\n')) {
    const bool builds = line.starts_with("CREATE ") || line.starts_with("INSERT ") ||
                        line.starts_with("PRAGMA user_version") || line.starts_with("PRAGMA application_id");
    if (builds) accepts([&] { database.prepare(line).next(); });
  }
  database.execute("COMMIT");
}

bool write_part(const Scratch& folder, std::string_view path, std::string_view content) {
  if (!stays_inside(path)) return false;
  try {
    if (path.ends_with(".db.sql")) {
      build_database(folder.path() / path.substr(0, path.size() - 4), content);
    } else {
      folder.write(std::string(path), content);
    }
    return true;
  } catch (const std::runtime_error&) {
    return false;  // a path that is too long, or that leads through a file
  }
}

}  // namespace

bool unpack_bundle(std::string_view bundle, const Scratch& folder) {
  constexpr std::string_view kOpen = "\n==> ";
  constexpr std::string_view kClose = " <==\n";
  bool any = false;
  for (std::size_t open = bundle.find(kOpen); open != std::string_view::npos; open = bundle.find(kOpen)) {
    bundle.remove_prefix(open + kOpen.size());
    const std::string_view part = bundle.substr(0, bundle.find(kOpen));
    if (const std::size_t close = part.find(kClose); close != std::string_view::npos)
      any |= write_part(folder, part.substr(0, close), part.substr(close + kClose.size()));
  }
  return any;
}

}  // namespace laggard::fuzz
