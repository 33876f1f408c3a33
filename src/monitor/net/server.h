#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "monitor/descriptor.h"

namespace laggard::monitor {

struct Answer {
  std::string head;
  /// Shared, so that many slow readers of one page cost no more memory than one.
  std::shared_ptr<const std::string> body = {};
};

/// Answers one request a connection, on one thread that sleeps until something happens. No client can hold
/// up another: sockets never block, and connections are limited in number, size and total time.
class Server {
 public:
  static constexpr std::size_t kLargestRequest = 16 << 10;
  /// For each listener. One more closes the oldest.
  static constexpr std::size_t kMostConnections = 64;

  /// Given all that has come so far; returns nothing to wait for more.
  using Handler = std::function<std::optional<Answer>(std::string_view request, int socket)>;

  explicit Server(Nanos time_limit = 10 * kSecond) : time_limit_(time_limit) {}

  void serve(int listener, Handler handler);
  /// Calls `ready` whenever `descriptor` can be read.
  void watch(int descriptor, std::function<void()> ready);
  /// Runs until `stop` can be read.
  void run(int stop);

 private:
  struct Source {
    int descriptor;
    Handler handler;
    std::function<void()> ready;
  };
  struct Connection {
    Descriptor socket;
    std::size_t source;
    Nanos deadline;
    std::string request = {};
    std::optional<Answer> answer = {};
    std::size_t sent = 0;
  };

  void accept_from(std::size_t source);
  /// These return false when the connection is over.
  bool receive(Connection& connection);
  static bool transmit(Connection& connection);

  Nanos time_limit_;
  std::vector<Source> sources_;
  /// Oldest first.
  std::vector<Connection> connections_;
};

/// Serves `page` as GET /metrics, and refuses all else. Empty until the request's head is whole.
std::optional<Answer> answer_http(std::string_view request,
                                  const std::function<std::shared_ptr<const std::string>()>& page);

}  // namespace laggard::monitor
