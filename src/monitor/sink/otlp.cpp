#include <bit>

#include "base/text.h"
#include "monitor/sink/families.h"
#include "monitor/sink/sink.h"

namespace laggard::monitor {
namespace {

/// Writes one Protocol Buffers message. The field numbers below are those of OpenTelemetry's metrics.proto.
class Proto {
 public:
  Proto& varint(int field, std::uint64_t value) { return tag(field, 0).put_varint(value); }
  Proto& fixed(int field, std::uint64_t value) {
    tag(field, 1);
    for (int byte = 0; byte < 8; ++byte) bytes_ += static_cast<char>(value >> (8 * byte));
    return *this;
  }
  Proto& real(int field, double value) { return fixed(field, std::bit_cast<std::uint64_t>(value)); }
  Proto& text(int field, std::string_view value) {
    tag(field, 2).put_varint(value.size()).bytes_ += value;
    return *this;
  }
  Proto& message(int field, const Proto& value) { return text(field, value.bytes_); }
  Proto& attribute(int field, std::string_view key, std::string_view value) {
    return message(field, Proto().text(1, key).message(2, Proto().text(1, value)));
  }

  const std::string& bytes() const { return bytes_; }

 private:
  Proto& tag(int field, int wire_type) { return put_varint(field << 3 | wire_type); }
  Proto& put_varint(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
    bytes_ += static_cast<char>(value);
    return *this;
  }

  std::string bytes_;
};

Proto otlp_point(const Family& family, const Row& row, Nanos time) {
  enum Field : std::uint8_t {
    kStart = 2,
    kTime = 3,
    kValue = 4,
    kSamples = 4,
    kSum = 5,
    kQuantile = 6,
    kLabel = 7
  };
  Proto point;
  if (family.type != Family::Type::gauge) point.fixed(kStart, row.began);
  point.fixed(kTime, time);
  if (family.type == Family::Type::summary) {
    point.fixed(kSamples, row.count).real(kSum, row.sum * family.scale);
    for (const auto& [quantile, value] : family.quantiles(row)) {
      point.message(kQuantile, Proto().real(1, quantile).real(2, value));
    }
  } else {
    point.real(kValue, family.value(row));
  }
  for (const Label& label : row.subject->labels) point.attribute(kLabel, label.name, label.value);
  return point;
}

/// The unit is in the name, and not given again, so that pushed and scraped series have the same names.
Proto otlp_metric(const Family& family, Nanos time) {
  constexpr int kDataField[] = {5, 7, 11};  // gauge, sum, summary
  Proto data;
  for (const Row& row : family.rows) data.message(1, otlp_point(family, row, time));
  if (family.type == Family::Type::counter) data.varint(2, 2).varint(3, 1);  // cumulative, monotonic
  return Proto()
      .text(1, family.name)
      .text(2, family.help)
      .message(kDataField[static_cast<int>(family.type)], data);
}

Proto otlp_request(const Report& report) {
  const std::string host = printable(report.host);
  Proto resource;
  resource.attribute(1, "service.name", "laggard").attribute(1, "service.instance.id", host);
  resource.attribute(1, "host.name", host);
  Proto scope;
  scope.message(1, Proto().text(1, "laggard"));
  for (const Family& family : families_of(report)) scope.message(2, otlp_metric(family, report.span.end));
  return Proto().message(1, Proto().message(1, resource).message(2, scope));
}

class OtlpSink final : public Sink {
 public:
  OtlpSink(Url url, std::vector<std::string> headers) : url_(std::move(url)), headers_(std::move(headers)) {
    for (const std::string& header : headers_) {
      // The header is not quoted: it may hold a token.
      if (printable(header) != header || !contains(header, ":"))
        throw Error("an OTLP header is not 'Name: value'");
    }
    headers_.emplace_back("Content-Type: application/x-protobuf");
  }

  void write(const Report& report) override {
    const int status =
        http_request("POST", url_, headers_, otlp_request(report).bytes(), 10 * kSecond).status;
    if (status / 100 == 2) return;
    const std::string reason = "the collector answers HTTP " + std::to_string(status);
    // The protocol allows a retry after these four only.
    if (status == 429 || status == 502 || status == 503 || status == 504) throw Error(reason);
    throw Rejected(reason);
  }

 private:
  Url url_;
  std::vector<std::string> headers_;
};

}  // namespace

SinkPtr otlp_sink(Url url, std::vector<std::string> headers) {
  return std::make_unique<OtlpSink>(std::move(url), std::move(headers));
}

}  // namespace laggard::monitor
