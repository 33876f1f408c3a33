#include <fmt/format.h>

#include "monitor/sink/families.h"
#include "monitor/sink/sink.h"

namespace laggard::monitor {
namespace {

/// `name="value",` for each label. Subjects hold no control characters.
std::string prometheus_labels(const Subject& subject) {
  std::string text;
  for (const Label& label : subject.labels) {
    text += label.name + "=\"";
    for (const char letter : label.value) {
      if (letter == '"' || letter == '\\') text += '\\';
      text += letter;
    }
    text += "\",";
  }
  return text;
}

void append_sample(std::string& page, std::string_view name, std::string_view labels, double value) {
  page += name;
  if (!labels.empty())
    fmt::format_to(std::back_inserter(page), "{{{}}}", labels.substr(0, labels.size() - 1));
  fmt::format_to(std::back_inserter(page), " {:.15g}\n", value);
}

}  // namespace

std::string render_prometheus(const Report& report) {
  constexpr const char* kTypes[] = {"gauge", "counter", "summary"};
  std::string page;
  for (const Family& family : families_of(report)) {
    page += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", family.name, family.help,
                        kTypes[static_cast<int>(family.type)]);
    for (const Row& row : family.rows) {
      const std::string labels = prometheus_labels(*row.subject);
      if (family.type != Family::Type::summary) {
        append_sample(page, family.name, labels, family.value(row));
        continue;
      }
      for (const auto& [quantile, value] : family.quantiles(row)) {
        append_sample(page, family.name, fmt::format("{}quantile=\"{}\",", labels, quantile), value);
      }
      append_sample(page, family.name + "_sum", labels, row.sum * family.scale);
      append_sample(page, family.name + "_count", labels, static_cast<double>(row.count));
    }
  }
  return page;
}

}  // namespace laggard::monitor
