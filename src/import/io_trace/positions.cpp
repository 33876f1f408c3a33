#include "import/io_trace/positions.h"

#include <algorithm>
#include <unordered_map>

namespace laggard {

void replay_file_uses(std::vector<FileUse> uses, std::vector<IoCall>& calls) {
  struct OpenFile {
    NameId path = 0;
    std::int64_t position = -1;
    /// A file opened for appending is written at its end, wherever it was told to seek.
    bool appends = false;
  };

  if (!std::ranges::is_sorted(uses, {}, &FileUse::time)) std::ranges::stable_sort(uses, {}, &FileUse::time);
  std::unordered_map<std::uint64_t, OpenFile> files;
  for (const FileUse& use : uses) {
    if (use.effect == FileUse::Effect::opens) files[use.file] = {use.path, use.position, use.position < 0};
  }
  for (const FileUse& use : uses) {
    OpenFile& file = files[use.file];
    if (use.effect == FileUse::Effect::seeks) file.position = use.position;
    if (use.call == FileUse::kNoCall) continue;
    IoCall& call = calls[use.call];
    call.path = file.path;
    if (use.effect != FileUse::Effect::advances) continue;
    if (file.appends && call.kind == IoKind::write) file.position = -1;
    call.offset = file.position;
    if (file.position >= 0 && __builtin_add_overflow(file.position, call.bytes, &file.position))
      file.position = -1;
  }
}

}  // namespace laggard
