// Spans by scope, over the C ABI in recorder.h. Needs C++17.
#pragma once

#include <laggard/recorder.h>

#include <string_view>
#include <type_traits>

namespace laggard {

/// An interned span name or key. Make it once and keep it: that saves a hash look-up on each use.
class SpanName {
 public:
  SpanName(std::string_view text, laggard_kind kind = LAGGARD_KIND_AUTO) noexcept
      : id_(laggard_intern(text.data(), text.size(), kind)) {}
  laggard_name id() const noexcept { return id_; }

 private:
  laggard_name id_;
};

/// Records the time from its construction to its destruction.
class Span {
 public:
  explicit Span(SpanName name) noexcept : ticket_(laggard_begin(name.id())) {}
  explicit Span(std::string_view name, laggard_kind kind = LAGGARD_KIND_AUTO) noexcept
      : ticket_(laggard_enabled() != 0 ? laggard_begin(SpanName(name, kind).id()) : 0) {}
  Span(Span&& other) noexcept : ticket_(other.ticket_) { other.ticket_ = 0; }
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;
  ~Span() { end(); }

  /// Attaches a number or a text.
  template <typename Value>
  Span& set(std::string_view key, const Value& value) noexcept {
    if (ticket_ == 0) return *this;
    const laggard_name id = SpanName(key).id();
    if constexpr (std::is_integral_v<Value>) {
      laggard_set_integer(ticket_, id, static_cast<int64_t>(value));
    } else if constexpr (std::is_floating_point_v<Value>) {
      laggard_set_real(ticket_, id, static_cast<double>(value));
    } else {
      const std::string_view text(value);
      laggard_set_text(ticket_, id, text.data(), text.size());
    }
    return *this;
  }

  /// Ends the span before its scope does.
  void end() noexcept {
    if (ticket_ != 0) laggard_end(ticket_);
    ticket_ = 0;
  }

 private:
  laggard_ticket ticket_;
};

/// Marks the end of a training step.
inline void mark_step(uint64_t samples = 0) noexcept {
  laggard_step(samples);
}

}  // namespace laggard

#define LAGGARD_JOIN_TOKENS(first, second) first##second
#define LAGGARD_LOCAL(prefix, line) LAGGARD_JOIN_TOKENS(prefix, line)

/// LAGGARD_SPAN("decode") or LAGGARD_SPAN("next batch", LAGGARD_KIND_INPUT): a span to the end of the scope.
/// The name is read once, so it must not vary.
#define LAGGARD_SPAN(...)                                                               \
  static const ::laggard::SpanName LAGGARD_LOCAL(laggard_name_, __LINE__){__VA_ARGS__}; \
  const ::laggard::Span LAGGARD_LOCAL(laggard_span_, __LINE__)(LAGGARD_LOCAL(laggard_name_, __LINE__))
