#include "import/pfw/roles.h"

#include <algorithm>
#include <initializer_list>

#include "base/text.h"
#include "model/events.h"

namespace laggard {
namespace {

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, text) != choices.end();
}

PfwRole pipeline_role(std::string_view name) {
  if (name == "epoch" || name == "epoch.block") return PfwRole::epoch;
  return name == "evaluate" || name == "test" ? PfwRole::evaluation : PfwRole::none;
}

/// DLIO traces every method of its classes, whose names would mislead: "TorchDataLoader.next" only makes a
/// generator, and "PyTorchCheckpointing.get_tensor" saves nothing.
PfwRole dlio_role(std::string_view method) {
  if (method == "_train") return PfwRole::dlio_epoch;
  if (method == "_eval") return PfwRole::dlio_evaluation;
  if (method == "compute") return PfwRole::compute;
  if (is_one_of(method, {"checkpoint", "_checkpoint", "save_checkpoint", "save_state", "capture"}))
    return PfwRole::checkpoint;
  return PfwRole::none;
}

PfwRole role_of_free_name(std::string_view name) {
  switch (classify_annotation(name)) {
    case SpanKind::input:
      return PfwRole::fetch;
    case SpanKind::compute:
    case SpanKind::optimizer:
      return PfwRole::compute;
    case SpanKind::checkpoint:
      return PfwRole::checkpoint;
    default:
      return PfwRole::none;
  }
}

}  // namespace

PfwRole classify_pfw_span(std::string_view category, std::string_view name) {
  const std::string_view method = name.substr(name.rfind('.') + 1);
  if (is_one_of(method, {"init", "__init__", "finalize"})) return PfwRole::none;
  if (category == "pipeline") return pipeline_role(name);
  if (method != name && is_one_of(method, {"iter", "yield", "block"})) {
    if (contains(lowercase(name), "epoch")) return method == "iter" ? PfwRole::none : PfwRole::epoch;
    return method == "iter" ? PfwRole::fetch : PfwRole::body;
  }
  if (method == "__getitem__" || (category == "data" && name == "item")) return PfwRole::item;
  if (category == "compute") return PfwRole::compute;
  if (category == "comm")
    return classify_operation(name) != Operation::unknown ? PfwRole::collective : PfwRole::none;
  if (category == "dataloader") return name == "fetch" ? PfwRole::fetch : PfwRole::none;
  if (is_one_of(category, {"dlio_benchmark", "ai_framework", "data_loader", "reader", "storage", "config",
                           "checkpoint", "generator", "data"})) {
    if (category == "checkpoint" && is_one_of(method, {"save", "write"})) return PfwRole::checkpoint;
    return dlio_role(method);
  }
  if (is_one_of(method, {"step", "train_step", "training_step", "iteration"}) &&
      !contains(lowercase(name), "optim")) {
    return PfwRole::step;
  }
  return role_of_free_name(name);
}

}  // namespace laggard
