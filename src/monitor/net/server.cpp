#include "monitor/net/server.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>

#include "base/text.h"
#include "monitor/clock.h"
#include "monitor/collect/kernel_file.h"

namespace laggard::monitor {
namespace {

bool would_block() {
  return errno == EAGAIN || errno == EINTR;
}

std::string http_head(std::string_view status, std::string_view type, std::size_t length) {
  return fmt::format(
      "HTTP/1.1 {}\r\nContent-Type: {}; charset=utf-8\r\nContent-Length: {}\r\nAllow: GET, HEAD\r\n"
      "X-Content-Type-Options: nosniff\r\nConnection: close\r\n\r\n",
      status, type, length);
}

Answer http_refusal(std::string_view status) {
  const std::string body = fmt::format("{}. This is Laggard's daemon, which serves GET /metrics.\n", status);
  return {http_head(status, "text/plain", body.size()) + body};
}

}  // namespace

void Server::serve(int listener, Handler handler) {
  sources_.push_back({listener, std::move(handler), {}});
}

void Server::watch(int descriptor, std::function<void()> ready) {
  sources_.push_back({descriptor, {}, std::move(ready)});
}

void Server::run(int stop) {
  std::vector<pollfd> watched;
  while (true) {
    watched.clear();
    for (const Connection& connection : connections_) {
      watched.push_back({connection.socket.get(), connection.answer ? short{POLLOUT} : short{POLLIN}, 0});
    }
    for (const Source& source : sources_) watched.push_back({source.descriptor, POLLIN, 0});
    watched.push_back({stop, POLLIN, 0});
    const Nanos wait = connections_.empty() ? 0 : std::max<Nanos>(connections_[0].deadline - steady_now(), 0);
    const int timeout = connections_.empty() ? -1 : static_cast<int>(wait / kMillisecond) + 1;
    if (poll(watched.data(), watched.size(), timeout) < 0 && errno != EINTR) throw system_failure("poll");
    if (watched.back().revents != 0) return;

    auto event = watched.begin();
    for (Connection& connection : connections_) {
      if (event++->revents == 0) continue;
      if (!(connection.answer ? transmit(connection) : receive(connection))) connection.deadline = 0;
    }
    std::erase_if(connections_,
                  [now = steady_now()](const Connection& each) { return each.deadline <= now; });
    for (std::size_t source = 0; source < sources_.size(); ++source) {
      if (event++->revents == 0) continue;
      sources_[source].ready ? sources_[source].ready() : accept_from(source);
    }
  }
}

void Server::accept_from(std::size_t source) {
  Descriptor socket(accept4(sources_[source].descriptor, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!socket) {
    // The connection stays queued, and would wake this loop again at once.
    if (errno == EMFILE || errno == ENFILE) poll(nullptr, 0, 100);
    return;
  }
  if (std::ranges::count(connections_, source, &Connection::source) >= std::ptrdiff_t{kMostConnections}) {
    connections_.erase(std::ranges::find(connections_, source, &Connection::source));
  }
  connections_.push_back({std::move(socket), source, steady_now() + time_limit_});
}

bool Server::receive(Connection& connection) {
  char chunk[kLargestRequest];
  const ssize_t got = recv(connection.socket.get(), chunk, sizeof chunk - connection.request.size(), 0);
  if (got <= 0) return got < 0 && would_block();
  connection.request.append(chunk, got);
  connection.answer = sources_[connection.source].handler(connection.request, connection.socket.get());
  return connection.answer ? transmit(connection) : connection.request.size() < kLargestRequest;
}

bool Server::transmit(Connection& connection) {
  const Answer& answer = *connection.answer;
  const std::string_view body = answer.body ? *answer.body : std::string_view();
  while (connection.sent < answer.head.size() + body.size()) {
    const bool in_head = connection.sent < answer.head.size();
    const std::string_view rest = in_head ? std::string_view(answer.head).substr(connection.sent)
                                          : body.substr(connection.sent - answer.head.size());
    const int more = in_head && !body.empty() ? MSG_MORE : 0;
    const ssize_t sent = send(connection.socket.get(), rest.data(), rest.size(), MSG_NOSIGNAL | more);
    if (sent < 0) return would_block();
    connection.sent += sent;
  }
  return false;
}

std::optional<Answer> answer_http(std::string_view request,
                                  const std::function<std::shared_ptr<const std::string>()>& page) {
  if (!contains(request, "\r\n\r\n") && !contains(request, "\n\n")) {
    if (request.size() < Server::kLargestRequest) return std::nullopt;
    return http_refusal("431 Request Header Fields Too Large");
  }
  std::string_view line = take_line(request);
  const std::string_view method = take_word(line);
  std::string_view target = take_word(line);
  if (!take_word(line).starts_with("HTTP/1.")) return http_refusal("400 Bad Request");
  if (method != "GET" && method != "HEAD") return http_refusal("405 Method Not Allowed");
  if (take_until(target, '?') != "/metrics") return http_refusal("404 Not Found");
  const auto body = page();
  return Answer{http_head("200 OK", "text/plain; version=0.0.4", body->size()),
                method == "GET" ? body : nullptr};
}

}  // namespace laggard::monitor
