#include <yaml-cpp/yaml.h>

#include "base/error.h"
#include "import/dlio/files.h"

namespace laggard {
namespace {

/// Undefined unless `parent` is a map that has the key.
YAML::Node child(const YAML::Node& parent, const char* key) {
  return parent && parent.IsMap() ? parent[key] : YAML::Node(YAML::NodeType::Undefined);
}

template <typename Value>
std::optional<Value> setting(const YAML::Node& parent, const char* key) {
  const YAML::Node node = child(parent, key);
  if (!node || !node.IsScalar()) return std::nullopt;
  Value value{};
  if (!YAML::convert<Value>::decode(node, value)) {
    throw Error(std::string(key) + " has the unexpected value " + node.Scalar());
  }
  if constexpr (std::is_arithmetic_v<Value>) {
    const bool in_range = static_cast<double>(value) >= 0 && static_cast<double>(value) < 1e18;
    if (!in_range) {
      throw Error(std::string(key) + " is out of range");
    }
  }
  return value;
}

}  // namespace

DlioConfig parse_dlio_config(std::string_view yaml) try {
  const YAML::Node workload = child(YAML::Load(std::string(yaml)), "workload");
  if (!workload || !workload.IsMap()) throw Error("it has no workload");
  DlioConfig config;
  config.model = setting<std::string>(workload, "model");
  if (!config.model) config.model = setting<std::string>(child(workload, "model"), "name");
  config.record_bytes = setting<double>(child(workload, "dataset"), "record_length_bytes");
  if (!config.record_bytes)
    config.record_bytes = setting<double>(child(workload, "dataset"), "record_length");
  // The earliest versions call this section data_reader.
  const YAML::Node reader = child(workload, child(workload, "reader") ? "reader" : "data_reader");
  config.batch_size = setting<std::int64_t>(reader, "batch_size");
  config.eval_batch_size = setting<std::int64_t>(reader, "batch_size_eval");
  config.epochs = setting<std::int64_t>(child(workload, "train"), "epochs");
  config.evaluation = setting<bool>(child(workload, "workflow"), "evaluation");
  return config;
} catch (const YAML::Exception& error) {
  throw Error(error.what());
}

}  // namespace laggard
