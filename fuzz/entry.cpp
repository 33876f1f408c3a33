// libFuzzer's entry points. $LAGGARD_FUZZ_TARGET names the target.
#include <cstdint>
#include <cstdlib>
#include <fstream>

#include "mutate.h"
#include "target.h"

namespace {

std::string_view current_input;

}  // namespace

/// Weak, because the replay program has no libFuzzer.
extern "C" [[gnu::weak]] std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const laggard::fuzz::Target target = [] {
    const char* name = std::getenv("LAGGARD_FUZZ_TARGET");
    return laggard::fuzz::find_target(name == nullptr ? "" : name);
  }();
  current_input = {reinterpret_cast<const char*>(data), size};
  target.run(current_input);
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t most,
                                               unsigned seed) {
  if (seed % 2 == 0) return LLVMFuzzerMutate(data, size, most);
  std::string input(reinterpret_cast<const char*>(data), size);
  laggard::fuzz::mutate_numbers(input, seed);
  return input.copy(reinterpret_cast<char*>(data), most);
}

/// UBSan reports each place once and goes on, so one run can find many. This keeps the input behind each.
extern "C" void __ubsan_on_report() {  // NOLINT(bugprone-reserved-identifier)
  const char* folder = std::getenv("LAGGARD_FUZZ_FAULTS");
  if (folder == nullptr) return;
  const std::size_t digest = std::hash<std::string_view>()(current_input);
  std::ofstream(std::string(folder) + "/undefined-" + std::to_string(digest), std::ios::binary)
      << current_input;
}
