#include "base/json_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace laggard {

void append_json_string(std::string& out, std::string_view bytes) {
  std::string mended;
  if (std::ranges::any_of(bytes, [](char c) { return (c & 0x80) != 0; })) bytes = mended = valid_utf8(bytes);
  out += '"';
  for (const char c : bytes) {
    if (c == '"' || c == '\\') {
      out += '\\';
      out += c;
    } else if (static_cast<unsigned char>(c) < 0x20 || c == '<' || c == 0x7F) {
      out += fmt::format("\\u{:04x}", static_cast<int>(c));
    } else {
      out += c;
    }
  }
  out += '"';
}

JsonWriter& JsonWriter::key(std::string_view name) {
  value(name);
  out_ += indented_depth_ > 0 ? ": " : ":";
  after_key_ = true;
  return *this;
}

JsonWriter& JsonWriter::value(std::string_view text) {
  separate();
  append_json_string(out_, text);
  return *this;
}

JsonWriter& JsonWriter::value(double number) {
  return raw(std::isfinite(number) ? fmt::format("{}", number) : "null");
}

JsonWriter& JsonWriter::raw(std::string_view json) {
  separate();
  out_ += json;
  return *this;
}

JsonWriter& JsonWriter::open(char bracket) {
  separate();
  out_ += bracket;
  ++depth_;
  first_ = true;
  return *this;
}

JsonWriter& JsonWriter::close(char bracket) {
  --depth_;
  if (!first_ && depth_ < indented_depth_) out_.append("\n").append(2 * depth_, ' ');
  out_ += bracket;
  first_ = false;
  return *this;
}

void JsonWriter::separate() {
  if (std::exchange(after_key_, false) || depth_ == 0) return;
  if (!first_) out_ += ',';
  if (depth_ <= indented_depth_) {
    out_.append("\n").append(2 * depth_, ' ');
  } else if (!first_ && indented_depth_ > 0) {
    out_ += ' ';
  }
  first_ = false;
}

}  // namespace laggard
