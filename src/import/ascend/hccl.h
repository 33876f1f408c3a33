#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "model/events.h"

namespace laggard {

/// Reads `parallel_group_info` into the rank's groups, size and pipeline stage. Throws Error.
void read_parallel_groups(std::string_view json, RankInfo& rank);
/// Reads the job's size from `distributed_args`, if it is there.
void read_distributed_arguments(std::string_view json, RankInfo& rank);

/// The bytes in an element of "FP16" or "BFP16"; 0 if unknown.
int hccl_element_size(std::string_view type);
/// The three digits that stand for a group in the names of its operators.
std::string hccl_group_digits(std::string_view group);

/// The parts of "hcom_allReduce__210_3_1".
struct HcclName {
  std::string_view type;
  std::string_view group_digits;
  std::int64_t sequence = -1;
};
HcclName split_hccl_name(std::string_view name);

struct HcclOperator {
  Interval span;
  Nanos launch = kUnknownTime;
  std::string_view name;
  /// From HcclWriter::group().
  int group = kNoGroup;
  /// HCCL's count times the size of an element; 0 if unknown.
  std::int64_t counted_bytes = 0;
};

/// Turns HCCL operators into collectives and device events.
class HcclWriter {
 public:
  explicit HcclWriter(RankEvents& events) : events_(events) {}

  /// The index of the group with this name, which is added if it is new.
  int group(std::string_view name);
  void add(const HcclOperator& op);
  /// Call once, after the last operator.
  void finish();

 private:
  struct Type {
    NameId name = 0;
    Operation operation = Operation::unknown;
  };

  std::uint16_t lane(int group);

  RankEvents& events_;
  std::map<std::string, Type, std::less<>> types_;
  std::map<std::string, int, std::less<>> groups_;
  std::map<int, std::uint16_t> lanes_;
};

}  // namespace laggard
