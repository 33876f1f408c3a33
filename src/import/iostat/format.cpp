#include "import/iostat/format.h"

#include <sys/stat.h>

#include "import/iostat/iostat.h"

namespace laggard {
namespace {

std::optional<Claim> claim_iostat(const InputFile& /*file*/, std::string_view head) {
  return looks_like_iostat(head) ? std::optional(Claim{}) : std::nullopt;
}

void import_iostat(const InputFile& file, ImportContext& context) {
  // With no run to go by, the file's own age can still tell the day from the month.
  IostatOptions options;
  if (struct stat status{};
      stat(file.path.c_str(), &status) == 0 && status.st_mtime < kLatestTime / kSecond) {
    options.near = status.st_mtime * kSecond;
  }
  IostatLog log = read_iostat(*context.open(), options);
  for (std::string& warning : log.warnings) context.warn(std::move(warning));
  for (Series& series : log.series) context.add_series(std::move(series));
}

}  // namespace

std::vector<Format> iostat_formats() {
  return {{"iostat", claim_iostat, import_iostat}};
}

}  // namespace laggard
