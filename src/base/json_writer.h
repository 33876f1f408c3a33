#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace laggard {

/// Appends `bytes` as a JSON string that is valid UTF-8 and safe inside an HTML script element.
void append_json_string(std::string& out, std::string_view bytes);

/// Writes JSON text. Containers nested less than `indented_depth` deep get one member a line.
class JsonWriter {
 public:
  explicit JsonWriter(std::size_t indented_depth = 0) : indented_depth_(indented_depth) {}

  JsonWriter& begin_object() { return open('{'); }
  JsonWriter& end_object() { return close('}'); }
  JsonWriter& begin_array() { return open('['); }
  JsonWriter& end_array() { return close(']'); }
  JsonWriter& key(std::string_view name);

  JsonWriter& value(std::string_view text);
  JsonWriter& value(const char* text) { return value(std::string_view(text)); }
  JsonWriter& value(bool flag) { return raw(flag ? "true" : "false"); }
  /// The shortest text that reads back the same; null if not finite.
  JsonWriter& value(double number);
  template <std::integral T>
  JsonWriter& value(T number) {
    return raw(std::to_string(number));
  }
  template <typename T>
  JsonWriter& value(const std::vector<T>& items) {
    begin_array();
    for (const T& item : items) value(item);
    return end_array();
  }
  /// A value that is JSON text already.
  JsonWriter& raw(std::string_view json);

  template <typename T>
  JsonWriter& field(std::string_view name, const T& content) {
    return key(name).value(content);
  }
  /// What is unknown is left out.
  template <typename T>
  JsonWriter& field(std::string_view name, const std::optional<T>& content) {
    return content ? field(name, *content) : *this;
  }

  /// The text written since the last call, so that long output can be streamed.
  std::string take() { return std::exchange(out_, {}); }
  std::size_t size() const { return out_.size(); }

 private:
  JsonWriter& open(char bracket);
  JsonWriter& close(char bracket);
  void separate();

  std::string out_;
  std::size_t indented_depth_;
  std::size_t depth_ = 0;
  bool first_ = true;
  bool after_key_ = false;
};

}  // namespace laggard
