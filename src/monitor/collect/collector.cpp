#include "monitor/collect/collector.h"

#include "base/text.h"

namespace laggard::monitor {
namespace {

/// A cut keeps a hash of the whole, so that two long names never become one series.
std::string label_text(std::string_view text) {
  std::string clean = printable(text);
  if (clean.size() <= kLongestLabel) return clean;
  const std::string mark = std::to_string(std::hash<std::string_view>()(text) % 1'000'000'000);
  return abbreviate(clean, kLongestLabel - mark.size() - 3) + mark;
}

}  // namespace

SubjectPtr make_subject(std::string_view device, std::vector<Label> labels) {
  std::erase_if(labels, [](const Label& label) { return label.value.empty(); });
  std::size_t hash = 0;
  for (Label& label : labels) {
    label.value = label_text(label.value);
    hash = hash * 31 + std::hash<std::string>()(label.value);
  }
  return std::make_shared<Subject>(Subject{label_text(device), std::move(labels), hash});
}

SubjectPtr device_subject(std::string_view device) {
  return make_subject(device, {{"device", std::string(device)}});
}

const SubjectPtr& whole_node() {
  // Never destroyed: a thread that is stuck in a driver may outlive main().
  static const SubjectPtr& node = *new SubjectPtr(make_subject("", {}));
  return node;
}

void Supervised::sample(Nanos now, Readings& out) {
  out.list.clear();
  out.seconds = collector_ ? to_seconds(now - last_) : 0;
  if (now < retry_at_) return;
  last_ = now;
  try {
    if (!collector_) collector_ = make_();
    collector_->collect(out);
    failure_.clear();
  } catch (const std::exception& error) {
    // One that worked until now may only have lost a race with a vanishing device: it gets another try soon.
    retry_at_ = now + (out.seconds > 0 ? kSecond : kRetryAfter);
    failure_ = error.what();
    collector_.reset();
    out.list.clear();
  }
}

}  // namespace laggard::monitor
