#include "base/utf16.h"

#include <algorithm>

namespace laggard {
namespace {

class Utf8Stream final : public ByteSource {
 public:
  explicit Utf8Stream(ByteSource& source) : source_(source), raw_(read_up_to(source, 4)) {
    const auto zero = [&](std::size_t index) { return index < raw_.size() && raw_[index] == '\0'; };
    big_endian_ = raw_.starts_with("\xFE\xFF") || (zero(0) && zero(2) && !zero(1));
    wide_ = big_endian_ || raw_.starts_with("\xFF\xFE") || (zero(1) && zero(3) && !zero(0));
    if (wide_) {
      convert();
    } else {
      ready_ = raw_;
    }
    if (ready_.starts_with("\xEF\xBB\xBF")) served_ = 3;
  }

  std::size_t read(char* buffer, std::size_t capacity) override {
    while (served_ == ready_.size()) {
      if (!wide_) return source_.read(buffer, capacity);
      const std::string more = read_up_to(source_, 16 << 10);
      if (more.empty()) return 0;
      raw_ += more;
      convert();
    }
    const std::size_t count = ready_.copy(buffer, capacity, served_);
    served_ += count;
    return count;
  }

  std::string damage() const override { return source_.damage(); }

 private:
  char32_t unit(std::size_t at) const {
    const auto byte = [&](std::size_t index) -> char32_t { return static_cast<unsigned char>(raw_[index]); };
    return big_endian_ ? byte(at) << 8 | byte(at + 1) : byte(at + 1) << 8 | byte(at);
  }

  void append(char32_t code) {
    const int extra = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    constexpr unsigned kLead[] = {0x00, 0xC0, 0xE0, 0xF0};
    ready_ += static_cast<char>(kLead[extra] | code >> (6 * extra));
    for (int shift = 6 * extra - 6; shift >= 0; shift -= 6) {
      ready_ += static_cast<char>(0x80 | (code >> shift & 0x3F));
    }
  }

  /// Moves every whole character of `raw_` into `ready_`.
  void convert() {
    ready_.clear();
    served_ = 0;
    std::size_t at = 0;
    for (; at + 2 <= raw_.size(); at += 2) {
      char32_t code = unit(at);
      if ((code & 0xFC00) == 0xD800) {
        if (at + 4 > raw_.size()) break;
        if ((unit(at + 2) & 0xFC00) == 0xDC00) {
          at += 2;
          code = 0x10000 + ((code & 0x3FF) << 10 | (unit(at) & 0x3FF));
        }
      }
      append(code >= 0xD800 && code < 0xE000 ? 0xFFFD : code);
    }
    raw_.erase(0, at);
  }

  ByteSource& source_;
  std::string raw_;
  std::string ready_;
  std::size_t served_ = 0;
  bool wide_ = false;
  bool big_endian_ = false;
};

}  // namespace

std::unique_ptr<ByteSource> open_as_utf8(ByteSource& source) {
  return std::make_unique<Utf8Stream>(source);
}

}  // namespace laggard
