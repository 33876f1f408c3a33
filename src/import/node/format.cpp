#include "import/node/format.h"

#include "import/node/readers.h"
#include "model/node_files.h"

namespace laggard {
namespace {

std::optional<Claim> claim_node_samples(const InputFile& /*file*/, std::string_view head) {
  return head.starts_with(kSamplesMagic) ? std::optional(Claim{}) : std::nullopt;
}

std::optional<Claim> claim_node_history(const InputFile& /*file*/, std::string_view head) {
  constexpr std::size_t kApplicationIdOffset = 68;
  if (!is_sqlite(head) || head.size() < kApplicationIdOffset + 4) return std::nullopt;
  std::uint32_t id = 0;
  for (const unsigned char byte : head.substr(kApplicationIdOffset, 4)) id = id << 8 | byte;
  return id == kHistoryApplicationId ? std::optional(Claim{}) : std::nullopt;
}

}  // namespace

std::vector<Format> node_formats() {
  return {{"node_samples", claim_node_samples,
           [](const InputFile& /*file*/, ImportContext& context) {
             read_node_samples(*context.open(), context);
           }},
          {"node_history", claim_node_history, [](const InputFile& file, ImportContext& context) {
             Database database = Database::open_read_only(file.path);
             read_node_history(database, context);
           }}};
}

}  // namespace laggard
