#include <fmt/format.h>

#include <charconv>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "import/node/readers.h"
#include "import/node/series_builder.h"
#include "model/node_files.h"

namespace laggard {
namespace {

template <typename Number>
bool read_sample_field(std::string_view text, Number& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

class SamplesReader {
 public:
  explicit SamplesReader(ImportContext& context) : context_(context) {}

  void read(ByteSource& source) {
    LineReader lines(source);
    std::int64_t damaged = 0;
    bool last_was_damaged = false;
    for (std::string_view line; lines.next(line);) {
      // A writer that is killed, or still at work, leaves a last line unfinished. That is no damage.
      if (last_was_damaged && !line.starts_with(kSamplesMagic)) ++damaged;
      last_was_damaged = line.size() > kLongestLine || (!line.empty() && !read_line(split(line, '\t')));
    }
    if (damaged > 0) context_.warn("skipped " + count_of(damaged, "damaged line"));
    if (const std::string damage = source.damage(); !damage.empty()) context_.warn(damage);
    for (const std::string& warning : warnings_) context_.warn(warning);
    for (Series& series : builder_.finish()) context_.add_series(std::move(series));
  }

 private:
  static constexpr std::size_t kLongestLine = 1 << 20;
  static constexpr std::size_t kLongestText = 512;
  static constexpr std::size_t kBudget = 1'000'000;

  using Fields = std::vector<std::string_view>;

  bool read_line(const Fields& fields) {
    if (fields[0] == "sample") return read_sample(fields);
    if (fields[0] == "series") return read_series(fields);
    if (fields[0] == kSamplesMagic) return read_header(fields);
    if (fields[0] != "warning" || fields.size() != 2) return false;
    if (warnings_.size() < 16) warnings_.insert(abbreviate(fields[1], kLongestText));
    return true;
  }

  /// Each writer begins with one, and numbers its series anew.
  bool read_header(const Fields& fields) {
    int version = 0;
    if (fields.size() < 2 || !read_sample_field(fields[1], version)) return false;
    if (version > kSamplesVersion) {
      throw Error(fmt::format("these node samples have version {}, and need a newer Laggard", version));
    }
    host_ = fields.size() > 2 ? abbreviate(fields[2], kLongestText) : "";
    indices_.clear();
    return true;
  }

  bool read_series(const Fields& fields) {
    std::size_t id = 0;
    if (fields.size() != 5 || !read_sample_field(fields[1], id) || id >= SeriesBuilder::kMostSeries)
      return false;
    const auto text = [&](std::size_t field) { return abbreviate(fields[field], kLongestText); };
    indices_.resize(std::max(indices_.size(), id + 1));
    indices_[id] = builder_.declare({.host = host_, .metric = text(2), .device = text(4), .unit = text(3)});
    return indices_[id].has_value();
  }

  bool read_sample(const Fields& fields) {
    Nanos end = 0;
    if (fields.size() < 4 || fields.back() != "." || !read_sample_field(fields[1], end)) return false;
    const auto length = parse_seconds(fields[2]);
    if (!length || *length < 0 || end < *length) return false;
    for (std::size_t field = 3; field + 1 < fields.size(); ++field) {
      const std::string_view pair = fields[field];
      const std::size_t equals = pair.find('=');
      std::size_t id = 0;
      double value = 0;
      if (equals == std::string_view::npos || !read_sample_field(pair.substr(0, equals), id) ||
          !read_sample_field(pair.substr(equals + 1), value) || id >= indices_.size() || !indices_[id]) {
        return false;
      }
      builder_.add(*indices_[id], {end - *length, end}, value);
    }
    return true;
  }

  ImportContext& context_;
  SeriesBuilder builder_{kBudget};
  std::string host_;
  std::vector<std::optional<std::size_t>> indices_;
  std::set<std::string> warnings_;
};

}  // namespace

void read_node_samples(ByteSource& source, ImportContext& context) {
  SamplesReader(context).read(source);
}

}  // namespace laggard
