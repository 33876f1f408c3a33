#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "import/pfw/line.h"
#include "model/io.h"

// What the fields of a DFTracer event mean.
namespace laggard {

struct PfwCallType {
  enum class Bytes : std::uint8_t { none, returned, items, one };

  IoKind kind = IoKind::other;
  Bytes bytes = Bytes::none;
};

std::optional<std::int64_t> pfw_integer(std::string_view text);

std::optional<int> stated_rank(const PfwLine& line);

/// The power of ten that turns the unit into nanoseconds.
std::optional<int> power_of_unit(std::string_view unit);

/// Some versions state the unit only in their last event, which a killed process never writes. Times count
/// from 1970, so only one unit puts them between 2020 and 2100.
int power_by_magnitude(std::string_view time);

/// An aggregate has `key`_sum, or plain `key` if it stands for one event.
std::string_view summed_argument(const PfwLine& line, std::string_view key, std::string_view sum_key);

PfwCallType pfw_call_type(std::string_view name);

}  // namespace laggard
