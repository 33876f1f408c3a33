#include "monitor/trace/kineto_socket.h"

#include <sys/un.h>

#include <cstring>

namespace laggard::monitor {
namespace {

std::string kineto_socket_name() {
  const char* folder = std::getenv("KINETO_IPC_SOCKET_DIR");
  if (folder != nullptr && *folder != '\0') return std::string(folder) + "/dynolog";
  return std::string("@dynolog") + '\0';  // Kineto counts the terminator as part of the name
}

}  // namespace

KinetoSocket::KinetoSocket() : endpoint_(kineto_socket_name(), SOCK_DGRAM) {}

void KinetoSocket::answer(Trainers& trainers) const {
  char datagram[1024];
  iovec data{datagram, sizeof datagram};
  sockaddr_un sender{};
  // With room for the credentials only, the kernel discards any descriptors that were sent along.
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(ucred))];
  msghdr message{.msg_name = &sender,
                 .msg_namelen = sizeof sender,
                 .msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = control,
                 .msg_controllen = sizeof control};
  const ssize_t size = recvmsg(get(), &message, MSG_CMSG_CLOEXEC);
  if (size < 0 || (message.msg_flags & MSG_TRUNC) != 0 || message.msg_namelen <= sizeof(sa_family_t)) return;
  const cmsghdr* header = CMSG_FIRSTHDR(&message);
  const auto poll = parse_poll({datagram, static_cast<std::size_t>(size)});
  if (!poll || header == nullptr || header->cmsg_type != SCM_CREDENTIALS) return;
  ucred peer{};
  std::memcpy(&peer, CMSG_DATA(header), sizeof peer);

  const std::string reply = poll_reply(trainers.polled(peer.pid, peer.uid, *poll, steady_now()));
  const auto send_from = [&](int socket) {
    return sendto(socket, reply.data(), reply.size(), MSG_DONTWAIT | MSG_NOSIGNAL,
                  reinterpret_cast<const sockaddr*>(&sender), message.msg_namelen) >= 0;
  };
  // Replies that nobody reads count against this socket's buffer. They must not silence it for everyone.
  if (!send_from(get()) && errno == EAGAIN)
    send_from(Descriptor(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)).get());
}

}  // namespace laggard::monitor
