// fuzz_replay TARGET FILE...: runs a target on each file, and prints those that its parser took.
// With no arguments it lists the targets.
#include <cstdio>

#include "target.h"

namespace {

/// Of its exact size, so that AddressSanitizer sees a read past the end.
std::vector<char> read_input(const char* path) {
  std::FILE* file = std::fopen(path, "rb");
  laggard::fuzz::check(file != nullptr, std::string(path) + " can be opened");
  std::vector<char> bytes;
  for (int byte = 0; (byte = std::fgetc(file)) != EOF;) bytes.push_back(static_cast<char>(byte));
  std::fclose(file);
  return {bytes.begin(), bytes.end()};
}

}  // namespace

int main(int count, char** arguments) {
  if (count == 1) {
    for (const std::string& name : laggard::fuzz::target_names()) std::puts(name.c_str());
    return 0;
  }
  const laggard::fuzz::Target target = laggard::fuzz::find_target(arguments[1]);
  for (int index = 2; index < count; ++index) {
    const std::vector<char> input = read_input(arguments[index]);
    if (target.run({input.data(), input.size()})) std::puts(arguments[index]);
  }
}
