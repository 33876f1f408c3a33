#include "import/kineto/names.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace laggard::kineto {
namespace {

SpanKind classify_python_frame(std::string_view name) {
  if (contains(name, "utils/data/dataloader.py") && name.ends_with(": __next__")) return SpanKind::input;
  const bool saves =
      contains(name, "torch/serialization.py") || contains(name, "checkpoint/state_dict_saver.py");
  if (saves && name.ends_with(": save")) return SpanKind::checkpoint;
  return name == "<built-in function collect>" || name == "Python GC" ? SpanKind::pause
                                                                      : SpanKind::annotation;
}

}  // namespace

bool is_communication_kernel(std::string_view name) {
  constexpr std::array kMarks{"nccl",
                              "rccl",
                              "multimem_all_reduce",
                              "cross_device_reduce",
                              "multimem_all_gather",
                              "one_shot_all_reduce",
                              "two_shot_all_reduce"};
  const std::string lower = lowercase(name);
  return std::ranges::any_of(kMarks, [&](const char* mark) { return contains(lower, mark); });
}

SpanKind classify_span(Category category, std::string_view name) {
  if (category == Category::python) return classify_python_frame(name);
  if (category == Category::runtime) {
    // A copy blocks when its host memory is pageable, and a free waits for the device.
    const bool blocks = contains(name, "Synchronize") || contains(name, "Memcpy") || name.ends_with("Free");
    return blocks ? SpanKind::device_sync : SpanKind::launch;
  }
  if (name.starts_with("enumerate(Data") || name.starts_with("Optimizer.step#"))
    return classify_annotation(name);
  if (category != Category::annotation)
    return name.ends_with("::wait_tensor") ? SpanKind::wait : SpanKind::operation;
  // The framework's own marks wrap Python code as well as operators, so they must not hide a pause.
  const bool framework = name.starts_with("DistributedDataParallel") ||
                         name.starts_with("FullyShardedDataParallel") || name.starts_with("FSDP::");
  return framework ? SpanKind::annotation : classify_annotation(name);
}

}  // namespace laggard::kineto
