#include "target.h"

#include <simdjson.h>

#include <cstdio>
#include <cstdlib>

namespace laggard::fuzz {
namespace {

std::vector<Target> all_targets() {
  std::vector<Target> all;
  for (const auto& family : {importer_targets(), stream_targets(), value_targets(), daemon_targets()})
    all.insert(all.end(), family.begin(), family.end());
  return all;
}

}  // namespace

Target find_target(std::string_view name) {
  std::string names;
  for (const Target& target : all_targets()) {
    if (target.name == name) return target;
    names += " " + target.name;
  }
  std::fprintf(stderr, "name one of these targets:%s\n", names.c_str());
  std::exit(2);
}

std::vector<std::string> target_names() {
  std::vector<std::string> names;
  for (const Target& target : all_targets()) names.push_back(target.name);
  return names;
}

void check(bool holds, std::string_view property) {
  if (holds) return;
  std::fprintf(stderr, "SUMMARY: this does not hold: %s\n", std::string(property).c_str());
  std::abort();
}

bool is_json(std::string_view text) {
  simdjson::dom::parser parser;
  return parser.parse(text.data(), text.size()).error() == simdjson::SUCCESS;
}

}  // namespace laggard::fuzz
