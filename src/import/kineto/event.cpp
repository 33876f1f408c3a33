#include "import/kineto/event.h"

#include <algorithm>
#include <cstring>

#include "base/text.h"
#include "base/time.h"

namespace laggard::kineto {
namespace {

namespace json = simdjson::ondemand;

/// Compares a key without unescaping it. The parser's padding makes reading past a shorter key safe.
template <std::size_t Size>
bool is(const char* key, const char (&literal)[Size]) {
  return std::memcmp(key, literal, Size - 1) == 0 && key[Size - 1] == '"';
}

Category categorise(std::string_view name) {
  if (name == "cpu_op" || name == "Operator") return Category::operation;
  if (name == "cuda_runtime" || name == "cuda_driver" || name == "Runtime") return Category::runtime;
  if (name == "kernel" || name == "Kernel") return Category::kernel;
  if (name == "python_function") return Category::python;
  if (name == "user_annotation") return Category::annotation;
  if (name == "gpu_memcpy" || name == "gpu_memset" || name == "Memcpy" || name == "Memset")
    return Category::memory;
  if (name.ends_with("_runtime") || name.ends_with("_driver")) return Category::runtime;
  if (name.starts_with("mtia") || name.starts_with("hpu") || name.starts_with("npu"))
    return Category::foreign;
  return Category::ignored;
}

std::int64_t integer(json::value value) {
  return parse_scaled(raw_string(value), 0).value_or(-1);
}

std::int64_t multiply(std::int64_t first, std::int64_t second) {
  std::int64_t product = 0;
  return first < 0 || second < 0 || __builtin_mul_overflow(first, second, &product) ? -1 : product;
}

/// The elements of a tensor given as its dimensions, or of a list of tensors.
std::int64_t count_elements(json::value shape, int depth) {
  if (shape.type() != json::json_type::array || depth > 2) return -1;
  std::int64_t elements = -1;
  for (json::value item : shape.get_array()) {
    if (item.type() == json::json_type::array) {
      elements = std::max<std::int64_t>(elements, 0) +
                 std::clamp<std::int64_t>(count_elements(item, depth + 1), 0, 1LL << 40);
    } else {
      elements = multiply(elements < 0 ? 1 : elements, integer(item));
    }
  }
  return elements;
}

template <typename Visit>
void for_each_item(json::value list, Visit visit) {
  if (list.type() != json::json_type::array) return;
  for (json::value item : list.get_array()) visit(item);
}

/// Never 0, which means unknown.
template <typename Measure>
std::uint8_t digest_list(json::value list, Measure measure) {
  std::uint64_t digest = 0;
  for_each_item(list, [&](json::value item) { digest = (digest + measure(item)) * 0x9E3779B97F4A7C15ULL; });
  return static_cast<std::uint8_t>(digest >> 56 | 1);
}

void read_operator_shape(json::object arguments, Event& event) {
  for (json::field field : arguments) {
    if (is(field.key().raw(), "Input Dims"))
      event.shape = digest_list(field.value(), [](json::value shape) { return count_elements(shape, 0); });
  }
}

void read_collective_argument(const char* key, json::value value, CollectiveArguments& to) {
  if (is(key, "Collective name")) {
    to.operation = raw_string(value);
  } else if (is(key, "dtype")) {
    to.data_type = raw_string(value);
  } else if (is(key, "In msg nelems") || is(key, "Out msg nelems")) {
    to.elements = std::max(to.elements, integer(value));
  } else if (is(key, "Process Group Name")) {
    to.group_name = raw_string(value);
  } else if (is(key, "Process Group Description")) {
    to.group_label = raw_string(value);
  } else if (is(key, "Process Group Ranks")) {
    to.group_ranks = raw_string(value);
  } else if (is(key, "Seq")) {
    to.sequence = integer(value);
  } else if (is(key, "Src Rank") || is(key, "Dst Rank")) {
    to.peer = integer(value);
  } else if (is(key, "Input Dims") || is(key, "Input dims")) {
    for_each_item(value, [&](json::value shape) {
      to.input_elements = std::max(to.input_elements, count_elements(shape, 0));
    });
  } else if (is(key, "Input type")) {
    for_each_item(value, [&](json::value type) {
      to.input_type = to.input_type.empty() ? raw_string(type) : to.input_type;
    });
  } else if (is(key, "Concrete Inputs")) {
    for_each_item(value, [&](json::value input) {
      to.first_scalar = to.first_scalar < 0 ? integer(input) : to.first_scalar;
    });
  }
}

void read_arguments(json::object arguments, Event& event) {
  for (json::field field : arguments) {
    const char* key = field.key().raw();
    if (is(key, "correlation")) {
      event.correlation = integer(field.value());
      if (event.category == Category::runtime) return;
    } else if (event.category == Category::runtime) {
      continue;
    } else if (is(key, "stream")) {
      event.stream = raw_string(field.value());
    } else if (is(key, "device")) {
      event.device = raw_string(field.value());
    } else if (is(key, "grid")) {
      event.shape = digest_list(field.value(), integer);
    } else {
      read_collective_argument(key, field.value(), event.collective);
    }
  }
}

bool needs_arguments(const Event& event) {
  const bool host = event.category == Category::operation || event.category == Category::annotation ||
                    event.category == Category::python;
  return !host || event.name.empty() || describes_collective(event.name);
}

std::int64_t element_size(std::string_view type) {
  std::string name = lowercase(type);
  if (name.starts_with("c10::")) name.erase(0, 5);
  if (name.starts_with("float8") || name == "byte" || name.ends_with("char") || name == "bool") return 1;
  if (name == "half" || name == "bfloat16" || name.starts_with("short")) return 2;
  if (name == "float" || name == "int") return 4;
  if (name == "double" || name.starts_with("long") || name == "complexfloat") return 8;
  return name == "complexdouble" ? 16 : -1;
}

}  // namespace

std::int64_t CollectiveArguments::bytes() const {
  return elements >= 0 ? multiply(elements, element_size(data_type))
                       : multiply(input_elements, element_size(input_type));
}

bool describes_collective(std::string_view name) {
  return name.starts_with("gloo:") || name.starts_with("nccl:") || name.starts_with("c10d::") ||
         name == "record_param_comms";
}

bool parse_event(simdjson::ondemand::object object, bool operator_shapes, Event& event) {
  bool interval = false;
  for (json::field field : object) {
    const char* key = field.key().raw();
    if (is(key, "ph")) {
      interval = raw_string(field.value()) == "X";
      if (!interval) return false;
    } else if (is(key, "cat")) {
      event.category_name = raw_string(field.value());
      event.category = categorise(event.category_name);
    } else if (is(key, "name")) {
      event.name = raw_string(field.value());
    } else if (is(key, "pid")) {
      event.process = raw_string(field.value());
    } else if (is(key, "tid")) {
      event.thread = raw_string(field.value());
    } else if (is(key, "ts")) {
      event.start = raw_string(field.value());
    } else if (is(key, "dur")) {
      event.duration = raw_string(field.value());
    } else if (is(key, "args") && field.value().type() == json::json_type::object) {
      if (needs_arguments(event)) {
        read_arguments(field.value().get_object(), event);
      } else if (operator_shapes && event.category == Category::operation) {
        read_operator_shape(field.value().get_object(), event);
      }
    }
  }
  return interval;
}

}  // namespace laggard::kineto
