#pragma once

#include <memory>
#include <string_view>
#include <utility>
#include <vector>

namespace laggard {

/// One event of a DFTracer file. Every field is its text without quotes, escapes unresolved, because
/// generations differ in which numbers they quote and hashes fit no number type. Empty if absent.
struct PfwLine {
  std::string_view name;
  std::string_view category;
  std::string_view phase;
  std::string_view pid;
  std::string_view tid;
  std::string_view time;
  std::string_view duration;
  /// The scalars in `args`.
  std::vector<std::pair<std::string_view, std::string_view>> arguments;

  std::string_view argument(std::string_view key) const {
    for (const auto& [known, value] : arguments) {
      if (known == key) return value;
    }
    return {};
  }
  bool is_metadata() const { return phase == "M" || phase == "4"; }
  bool is_complete() const { return phase == "X" || phase == "1"; }
  /// Aggregates were first written as counters.
  bool is_aggregate() const { return phase == "3" || (phase == "C" && !argument("dft_cnt").empty()); }
  bool is_call() const { return category == "POSIX" || category == "STDIO"; }
};

class PfwLineParser {
 public:
  enum class Outcome { event, blank, malformed };

  PfwLineParser();
  ~PfwLineParser();

  /// `text` must be followed by LineReader::kPadding readable bytes. The fields hold until the next call.
  Outcome parse(std::string_view text, PfwLine& line);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace laggard
