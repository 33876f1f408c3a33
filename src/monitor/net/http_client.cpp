#include "monitor/net/http_client.h"

#include <fmt/format.h>
#include <poll.h>

#include <algorithm>

#include "base/text.h"
#include "monitor/clock.h"
#include "monitor/collect/kernel_file.h"
#include "monitor/net/socket.h"

namespace laggard::monitor {
namespace {

constexpr std::size_t kLargestResponse = 2 << 20;

std::optional<std::string> join_chunks(std::string_view text) {
  std::string body;
  while (contains(text, "\n")) {
    const std::string_view line = take_line(text);
    std::size_t size = 0;
    if (std::from_chars(line.data(), line.data() + line.size(), size, 16).ec != std::errc()) {
      throw Error("the answer has a malformed chunk");
    }
    if (size == 0) return body;
    if (size > text.size()) break;
    body += text.substr(0, size);
    text.remove_prefix(size);
    take_line(text);
  }
  return std::nullopt;
}

}  // namespace

Url parse_url(std::string_view text, std::string_view default_path) {
  const auto refuse = [original = text](std::string_view why) {
    return Error(fmt::format("cannot use the address '{}': {}", original, why));
  };
  if (text.starts_with("https://")) throw refuse("TLS is not built in; go through a collector on this node");
  if (!text.starts_with("http://")) throw refuse("it must begin with http://");
  if (std::ranges::any_of(text, [](unsigned char letter) { return letter <= ' '; })) {
    throw refuse("it holds a blank or a control character");
  }
  text.remove_prefix(7);
  std::string address(take_until(text, '/'));
  if (address.empty() || contains(address, "@")) throw refuse("it must have a host, and no user name");
  if (address.ends_with(']') || !contains(address, ":")) address += ":80";
  if (!to_number<std::uint16_t>(address.substr(address.rfind(':') + 1)))
    throw refuse("its port is not valid");
  return {address, text.empty() ? std::string(default_path) : "/" + std::string(text)};
}

std::optional<HttpResponse> parse_response(std::string_view bytes, bool closed) {
  const std::size_t head_end = bytes.find("\r\n\r\n");
  if (head_end == std::string_view::npos) return std::nullopt;
  const std::string lowered = lowercase(bytes.substr(0, head_end));
  const std::string_view body = bytes.substr(head_end + 4);
  std::string_view head = lowered;
  std::string_view first = take_until(head, '\r');
  const bool is_http = take_word(first).starts_with("http/1.");
  const auto status = to_number<int>(take_word(first));
  if (!is_http || !status) throw Error("the answer is not HTTP");
  if (*status == 204) return HttpResponse{*status, {}};
  while (!head.empty()) {
    std::string_view value = take_line(head);
    const std::string_view name = take_until(value, ':');
    if (name == "transfer-encoding" && contains(value, "chunked")) {
      auto joined = join_chunks(body);
      return joined ? std::optional(HttpResponse{*status, std::move(*joined)}) : std::nullopt;
    }
    if (const auto length = to_number(trim(value)); name == "content-length" && length) {
      if (body.size() < *length) return std::nullopt;
      return HttpResponse{*status, std::string(body.substr(0, *length))};
    }
  }
  return closed ? std::optional(HttpResponse{*status, std::string(body)}) : std::nullopt;
}

HttpResponse http_request(std::string_view method, const Url& url, const std::vector<std::string>& headers,
                          std::string_view body, Nanos time_limit) {
  const Nanos deadline = steady_now() + time_limit;
  std::string head = fmt::format("{} {} HTTP/1.1\r\nHost: {}\r\nUser-Agent: laggard\r\nConnection: close\r\n",
                                 method, url.path, url.address);
  if (method != "GET") head += fmt::format("Content-Length: {}\r\n", body.size());
  for (const std::string& header : headers) head += header + "\r\n";

  const Descriptor connection = connect_tcp(url.address, deadline);
  send_all(connection.get(), head + "\r\n", deadline);
  send_all(connection.get(), body, deadline);
  for (std::string received; received.size() <= kLargestResponse;) {
    wait_for(connection.get(), POLLIN, deadline);
    char chunk[16 << 10];
    const ssize_t got = recv(connection.get(), chunk, sizeof chunk, 0);
    if (got < 0 && (errno == EAGAIN || errno == EINTR)) continue;
    if (got < 0) throw system_failure("cannot read the answer");
    received.append(chunk, got);
    if (auto response = parse_response(received, got == 0)) return std::move(*response);
    if (got == 0) throw Error("the answer is cut off");
  }
  throw Error("the answer is larger than 2 MiB");
}

}  // namespace laggard::monitor
