#pragma once

#include <filesystem>
#include <memory>

#include "base/error.h"
#include "monitor/net/http_client.h"
#include "monitor/sink/report.h"

namespace laggard::monitor {

/// A failure that trying the same report again would not mend.
class Rejected : public Error {
 public:
  using Error::Error;
};

/// Takes reports. It may block: it has a thread of its own.
class Sink {
 public:
  virtual ~Sink() = default;
  /// Throws Error to have the report offered again later, or Rejected.
  virtual void write(const Report& report) = 0;
};
using SinkPtr = std::unique_ptr<Sink>;

// Each of these throws Error if its destination can never work.

/// "-" is standard output.
SinkPtr json_lines_sink(const std::filesystem::path& path);
SinkPtr history_sink(const std::filesystem::path& path, Nanos retention);
/// `headers` are "Name: value".
SinkPtr otlp_sink(Url url, std::vector<std::string> headers);

/// Prometheus's text format.
std::string render_prometheus(const Report& report);

}  // namespace laggard::monitor
