#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"

namespace laggard::monitor {

struct Url {
  /// "host:port".
  std::string address;
  std::string path;
};

/// Reads "http://host[:port][/path]", and gives it `default_path` if it has none. Throws Error.
Url parse_url(std::string_view text, std::string_view default_path);

struct HttpResponse {
  int status = 0;
  std::string body;
};

/// Empty while more must come; `closed` tells that no more will. Throws Error if it is not HTTP.
std::optional<HttpResponse> parse_response(std::string_view bytes, bool closed);

/// One request on a connection of its own, limited in total time and in the answer's size. `headers` are
/// whole lines without their ends. Throws Error.
HttpResponse http_request(std::string_view method, const Url& url, const std::vector<std::string>& headers,
                          std::string_view body, Nanos time_limit);

}  // namespace laggard::monitor
