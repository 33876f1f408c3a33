#include "monitor/net/socket.h"

#include <netdb.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cstddef>
#include <memory>

#include "monitor/clock.h"
#include "monitor/collect/kernel_file.h"

namespace laggard::monitor {
namespace {

constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

std::unique_ptr<addrinfo, void (*)(addrinfo*)> resolve(const std::string& address) {
  const std::size_t colon = address.rfind(':');
  const std::string port = address.substr(colon + 1);
  if (!to_number<std::uint16_t>(port)) throw Error("'" + address + "' is not ADDRESS:PORT");
  std::string host = colon == std::string::npos || colon == 0 ? "127.0.0.1" : address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int status = getaddrinfo(host.c_str(), port.c_str(), &hints, &found); status != 0) {
    throw Error("cannot resolve " + host + ": " + gai_strerror(status));
  }
  return {found, freeaddrinfo};
}

struct UnixAddress {
  explicit UnixAddress(const std::string& name) {
    if (name.empty() || name.size() >= sizeof address.sun_path) {
      throw Error("the socket name '" + name + "' is not 1 to 107 bytes long");
    }
    name.copy(address.sun_path, name.size());
    if (name[0] == '@') address.sun_path[0] = '\0';
    length = offsetof(sockaddr_un, sun_path) + name.size();
  }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }

  sockaddr_un address{.sun_family = AF_UNIX};
  socklen_t length;
};

void remove_dead_socket(const std::string& path, int type) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0 || !S_ISSOCK(status.st_mode)) return;
  if (!connect_unix(path, type) && errno == ECONNREFUSED) unlink(path.c_str());
}

}  // namespace

Descriptor listen_tcp(const std::string& address) {
  const auto found = resolve(address);
  Descriptor listener(socket(found->ai_family, SOCK_STREAM | kSocketFlags, 0));
  const int on = 1;
  if (!listener || setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(listener.get(), found->ai_addr, found->ai_addrlen) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0) {
    throw system_failure("cannot listen on " + address);
  }
  return listener;
}

std::string local_address(int socket) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t length = sizeof storage;
  char host[NI_MAXHOST] = "";
  char port[NI_MAXSERV] = "";
  getsockname(socket, address, &length);
  getnameinfo(address, length, host, sizeof host, port, sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
  return (storage.ss_family == AF_INET6 ? "[" + std::string(host) + "]" : host) + ":" + port;
}

Descriptor connect_tcp(const std::string& address, Nanos deadline) {
  const auto found = resolve(address);
  int failure = 0;
  for (const addrinfo* each = found.get(); each != nullptr; each = each->ai_next) {
    Descriptor connection(socket(each->ai_family, SOCK_STREAM | kSocketFlags, 0));
    if (connection && connect(connection.get(), each->ai_addr, each->ai_addrlen) == 0) return connection;
    failure = errno;
    if (failure != EINPROGRESS) continue;
    wait_for(connection.get(), POLLOUT, deadline);
    socklen_t length = sizeof failure;
    getsockopt(connection.get(), SOL_SOCKET, SO_ERROR, &failure, &length);
    if (failure == 0) return connection;
  }
  throw system_failure("cannot connect to " + address, failure);
}

UnixEndpoint::UnixEndpoint(std::string name, int type)
    : name_(std::move(name)), socket_(socket(AF_UNIX, type | kSocketFlags, 0)) {
  const UnixAddress address(name_);
  const bool is_file = name_[0] != '@';
  if (is_file) remove_dead_socket(name_, type);
  // Set before binding, so that no datagram can arrive without its sender's credentials.
  const int credentials = type == SOCK_DGRAM ? 1 : 0;
  if (!socket_ || setsockopt(get(), SOL_SOCKET, SO_PASSCRED, &credentials, sizeof credentials) != 0 ||
      bind(get(), address.get(), address.length) != 0 ||
      (type != SOCK_DGRAM && listen(get(), SOMAXCONN) != 0)) {
    const int failure = errno;
    throw system_failure("cannot listen on " + name_.substr(0, name_.find('\0')), failure);
  }
  if (is_file) chmod(name_.c_str(), 0666);
}

UnixEndpoint::~UnixEndpoint() {
  if (name_[0] != '@') unlink(name_.c_str());
}

Descriptor connect_unix(const std::string& name, int type) {
  const UnixAddress address(name);
  Descriptor connection(socket(AF_UNIX, type | kSocketFlags, 0));
  return connection && connect(connection.get(), address.get(), address.length) == 0 ? std::move(connection)
                                                                                     : Descriptor();
}

ucred peer_of(int socket) {
  ucred peer{};
  socklen_t length = sizeof peer;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &length) != 0) {
    throw system_failure("cannot tell who is connected");
  }
  return peer;
}

void wait_for(int socket, short events, Nanos deadline) {
  pollfd watched{socket, events, 0};
  for (Nanos now = steady_now(); now < deadline; now = steady_now()) {
    if (poll(&watched, 1, static_cast<int>((deadline - now) / kMillisecond) + 1) > 0) return;
  }
  throw Error("no answer in time");
}

void send_all(int socket, std::string_view bytes, Nanos deadline) {
  while (!bytes.empty()) {
    wait_for(socket, POLLOUT, deadline);
    const ssize_t sent = send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN && errno != EINTR) throw system_failure("cannot send");
    if (sent > 0) bytes.remove_prefix(sent);
  }
}

}  // namespace laggard::monitor
